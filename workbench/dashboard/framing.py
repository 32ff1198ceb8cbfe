"""Groups a table's rows by frame. Frame `k` is about the step that ends at k steps."""

import sqlite3
from bisect import bisect_left
from collections.abc import Sequence

#: Rows reach the record out of order by no more than this: a lost probe is waited for.
_DISORDER_S = 10


def by_frame(
    record: sqlite3.Connection,
    table: str,
    numbers: range,
    step_s: float,
    columns: str,
    *,
    shift_s: float = 0,
    keys: int = 0,
    final: bool = False,
    where: str = "1",
    values: Sequence[object] = (),
) -> sqlite3.Cursor:
    """The frame of `t_s + shift_s`, then the columns, grouped by it and their first `keys`.

    If the frames are `final`, the last also takes the rows that come after it.
    """
    first, last = numbers.start, numbers.stop - 1
    frame = f"CAST((t_s + {shift_s}) / {float(step_s)} AS INTEGER) + 1"
    frame = f"min({frame}, {last})" if final else frame
    row = _first_row(record, table, (first - 1) * step_s - shift_s - _DISORDER_S)
    groups = ", ".join(map(str, range(1, keys + 2)))
    return record.execute(
        f"SELECT {frame} AS k, {columns} FROM {table} WHERE rowid >= {row} AND {where} "
        f"AND k BETWEEN {first} AND {last} GROUP BY {groups}",
        values,
    )


def _first_row(record: sqlite3.Connection, table: str, t_s: float) -> int:
    """Rows are nearly in order of time, so a poll need not read a long run from its start."""
    (rows,) = record.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()
    query = f"SELECT t_s FROM {table} WHERE rowid >= ? LIMIT 1"
    return bisect_left(range(rows), t_s, key=lambda row: record.execute(query, [row]).fetchone()[0])
