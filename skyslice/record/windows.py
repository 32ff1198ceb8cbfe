"""What a record's slicing windows add up to."""

import math
import sqlite3
from typing import NamedTuple

from skyslice.record.store import facts, span_s


class PoolViolations(NamedTuple):
    """One slice in one pool, from the first window in which it carried traffic."""

    station: str
    direction: str
    slice: str
    #: The shadow allocator's name, or None for whichever allocator acted.
    shadow: str | None
    violated: int
    windows: int

    @property
    def rate(self) -> float:
        return self.violated / self.windows


def pool_violations(database: sqlite3.Connection) -> list[PoolViolations]:
    """Idle windows are left out: they cannot be violated, and would only dilute the rate."""
    query = (
        "SELECT station, direction, slice, iif(shadow, allocator, NULL), sum(violated), count(*) "
        "FROM windows WHERE NOT idle GROUP BY 1, 2, 3, 4"
    )
    return list(map(PoolViolations._make, database.execute(query)))


def violation_rate(pools: list[PoolViolations]) -> float | None:
    windows = sum(each.windows for each in pools)
    return sum(each.violated for each in pools) / windows if windows else None


def count_windows(database: sqlite3.Connection) -> tuple[int, int]:
    """Of the windows that ended during the run: those judged in every pool, and the others."""
    known, (ready_s, end_s) = facts(database), span_s(database)
    window_s, slices = known["scenario"]["slicing"]["window_s"], known["scenario"]["slices"]
    rows = 2 * len(known.get("stations", ())) * len(slices)
    query = "SELECT t_s FROM windows WHERE NOT shadow GROUP BY t_s HAVING count(*) >= ?"
    judged = {round(t_s / window_s) for (t_s,) in database.execute(query, [rows])}
    due = range(math.floor(ready_s / window_s), math.floor(end_s / window_s + 1e-9))
    return len(judged), len(set(due) - judged)
