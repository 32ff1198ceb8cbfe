"""Each slice's `max_mbps` over time, which the API may have changed, as a function for SQL."""

import json
import math
import sqlite3
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

#: The rate that a row of `windows` stands for.
GRANTED_BPS = "min(blocks * rate_per_block_bps, max_bps(slice, t_s))"


def define_max_bps(database: sqlite3.Connection, scenario: Mapping[str, Any]) -> None:
    """`max_bps(slice, t_s)` is infinite while the slice has no maximum."""
    times_s = {each["name"]: [-math.inf] for each in scenario["slices"]}
    maxima = {each["name"]: [each["max_mbps"]] for each in scenario["slices"]}
    query = "SELECT t_s, subject, detail FROM events WHERE kind = 'change' ORDER BY t_s"
    for t_s, name, detail in database.execute(query).fetchall():
        if "max_mbps" in (changed := json.loads(detail)):
            times_s[name].append(t_s)
            maxima[name].append(changed["max_mbps"])

    def max_bps(name: str, t_s: float) -> float:
        return 1e6 * (maxima[name][bisect_right(times_s[name], t_s) - 1] or math.inf)

    database.create_function("max_bps", 2, max_bps, deterministic=True)
