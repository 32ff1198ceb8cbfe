"""Shows a record of an earlier format as one of today's. The file itself is left as it is."""

import json
import sqlite3

from skyslice.record.rows import TABLES, VIEWS, table_definition
from skyslice.scenario.traffic import ProbeSettings
from skyslice.workload.probing import ProbeSchedule

EARLIER_FORMATS = 1, 2


def upgrade(database: sqlite3.Connection) -> None:
    """Temporary tables, which hide the file's own, have the columns and facts that it lacks."""
    for name, row_type in TABLES.items():
        found = database.execute("SELECT name FROM pragma_table_info(?, 'main')", [name])
        columns = [f'"{column}"' for (column,) in found]
        if len(columns) < len(row_type.__annotations__) or name in ("run", "windows"):
            database.execute(f"CREATE TEMP {table_definition(name)}")
            if listed := ", ".join(columns):
                database.execute(
                    f"INSERT INTO temp.{name} ({listed}) SELECT {listed} FROM main.{name}"
                )
    for name, query in VIEWS.items():
        database.execute(f"CREATE TEMP VIEW {name} AS {query}")
    # These formats did not note whether a run was stopped early, only that it ended in order.
    database.execute("INSERT INTO run SELECT 'complete', 'true' FROM run WHERE key = 'end_s'")
    query = "SELECT station FROM windows UNION SELECT source FROM probes UNION "
    stations = [name for (name,) in database.execute(query + "SELECT destination FROM probes")]
    database.execute("INSERT INTO run VALUES ('stations', ?)", [json.dumps(stations)])
    _mark_idle_windows(database, len(stations))
    database.commit()


def _mark_idle_windows(database: sqlite3.Connection, stations: int) -> None:
    for (text,) in database.execute("SELECT value FROM run WHERE key = 'scenario'").fetchall():
        scenario = json.loads(text)
        probes = ProbeSchedule(
            ProbeSettings(**scenario["probes"]), stations, len(scenario["slices"])
        )
        database.execute(
            "UPDATE windows SET idle = first_s IS NULL OR t_s < first_s FROM ("
            "SELECT station, direction, slice, min(iif(offered_bps > ? OR dropped_bps, t_s, NULL)) "
            "AS first_s FROM windows GROUP BY 1, 2, 3) AS loaded "
            "WHERE (windows.station, windows.direction, windows.slice) "
            "= (loaded.station, loaded.direction, loaded.slice)",
            [probes.most_idle_bps(scenario["slicing"]["window_s"])],
        )
