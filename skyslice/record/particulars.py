"""Puts the cause of a miss in words that say what to change: which fault, or which limit."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from skyslice.clock import readable_time
from skyslice.record.causes import CAUSES, Blame
from skyslice.record.maxima import define_max_bps

#: What kept a slice's grant from being larger, in each window in which its queue suffered.
_LIMITS = """
    WITH given AS (
        SELECT t_s, station, direction, total(blocks) AS blocks FROM windows
        WHERE NOT shadow GROUP BY 1, 2, 3
    )
    SELECT station, direction, own.blocks * rate_per_block_bps >= 0.98 * max_bps(slice, t_s),
        max_bps(slice, t_s), given.blocks,
        dropped_bps + offered_bps * coalesce(queued_ms, 0) / 1000 AS harm
    FROM windows AS own JOIN given USING (t_s, station, direction)
    WHERE slice = ? AND NOT shadow AND harm > 0
"""


class Particulars:
    """For one slice of a record."""

    def __init__(
        self, database: sqlite3.Connection, scenario: Mapping[str, Any], name: str
    ) -> None:
        self._database, self._scenario, self._name = database, scenario, name

    def sentence(self, blame: Blame, pool: str | None) -> str:
        if blame.cause == "distance" and blame.light_ms:
            return f"light alone takes {blame.light_ms:.0f} ms on the late probes' paths"
        if fault := blame.fault:
            until = f"to {readable_time(fault.end_s)}" if fault.end_s else "on"
            others = f", and {blame.other_faults} more" if blame.other_faults else ""
            what = "rain at" if fault.kind == "rain" else f"the {fault.kind} fault of"
            return f"{what} {fault.subject}, from {readable_time(fault.start_s)} {until}{others}"
        said = CAUSES[blame.cause]
        if pool in self._limits:
            said = self._limits[pool].most_common(1)[0][0]
        if blame.span_s:
            first, last = map(readable_time, blame.span_s)
            said += f", at {first}" if first == last else f", mostly from {first} to {last}"
        return said

    @cached_property
    def _limits(self) -> dict[str | None, Counter[str]]:
        """By station, the harm that each limit did."""
        define_max_bps(self._database, self._scenario)
        slicing, limits = self._scenario["slicing"], defaultdict[str | None, Counter[str]](Counter)
        rows = self._database.execute(_LIMITS, [self._name])
        for station, direction, is_at_max, max_bps, given, harm in rows:
            size = slicing.get("pools", {}).get(station, slicing["resource_blocks"])
            pool = f"the {direction} of {station}"
            if is_at_max:
                limit = f"max_mbps held it to {max_bps / 1e6:g} Mbit/s in {pool}"
            elif given > size - 0.5:
                limit = f"all {size} blocks in {pool} were given out"
            elif given % 1:
                limit = f"{pool} shares a beam or a satellite that had too few blocks"
            else:
                limit = f"the allocator gave it too few blocks in {pool}, which had more"
            limits[station][limit] += harm
        return dict(limits)
