"""Finds the seconds of a live run in which the machine did not keep up."""

import math
import sqlite3

from skyslice.record.rows import MACHINE_DROPS
from skyslice.record.store import span_s

#: A second is overloaded if the machine made over 1% of its packets later than this.
LATE_MS = 5.0
#: The link layer makes up for the time that a frame spends in a satellite's switch, up to this.
MOST_MADE_UP_MS = 8.0
#: Links that stand still for this long miss a handover's overlap.
PAUSE_S = 0.5

#: Each of the emulator's rows is about the time since the one before.
_INTERVALS = "(SELECT *, lag(t_s, 1, t_s - 1) OVER (ORDER BY t_s) AS from_s FROM emulator)"


def pauses(database: sqlite3.Connection) -> list[tuple[float, float]]:
    """The intervals, as (from, to), in which the emulator was not running for a while."""
    query = f"SELECT from_s, t_s FROM {_INTERVALS} WHERE longest_pause_s > ?"
    return database.execute(query, [PAUSE_S]).fetchall()


def overloaded_seconds(database: sqlite3.Connection) -> set[int]:
    """Probes show the whole of the machine's delay. The link layer sees its part of any frame's."""
    by_probes = database.execute(
        "SELECT CAST(t_s AS INTEGER) FROM probes "
        "WHERE machine_delay_ms NOTNULL OR lost = 'machine' GROUP BY 1 "
        "HAVING avg(coalesce(machine_delay_ms > ?, 1)) > 0.01",
        [LATE_MS],
    )
    seconds = {second for (second,) in by_probes}
    by_frames = database.execute(
        f"SELECT from_s, t_s FROM {_INTERVALS} WHERE lateness_p99_ms > ? OR switch_p99_ms > ? "
        f"OR t_s IN (SELECT t_s FROM drops WHERE cause IN {MACHINE_DROPS})",
        [LATE_MS, MOST_MADE_UP_MS],
    )
    for from_s, to_s in by_frames.fetchall() + pauses(database):
        seconds.update(range(min(round(from_s), round(to_s) - 1), round(to_s)))
    # The senders keep their own time, so their drops are not in step with the emulator's rows.
    by_senders = database.execute("SELECT t_s FROM drops WHERE cause = 'sender'")
    return seconds | {round(t_s) - 1 for (t_s,) in by_senders}


def overloaded_share(database: sqlite3.Connection) -> float | None:
    """None for a simulation, and for a run that ended before its first second did."""
    if not database.execute("SELECT 1 FROM emulator LIMIT 1").fetchone():
        return None
    ready_s, end_s = span_s(database)
    seconds = range(math.floor(ready_s), max(round(end_s), math.floor(ready_s) + 1))
    # The part of a second at the run's end counts with the last whole one.
    found = {min(max(each, seconds[0]), seconds[-1]) for each in overloaded_seconds(database)}
    return len(found) / len(seconds)
