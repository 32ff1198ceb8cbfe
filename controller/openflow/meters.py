"""A station's meters: setting their rates, and reading demand from their counters."""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from controller.openflow.encoding import Template, serialise
from controller.openflow.framework import PROTOCOL, ofp, parser
from controller.openflow.pipeline import meter_id
from skyslice.arrays import Floats
from skyslice.metering import bands

_READ = serialise(parser.OFPMeterStatsRequest(PROTOCOL, 0, ofp.OFPM_ALL))
_meter_mod = Template(
    "HIII",
    lambda command, meter, rate, burst: parser.OFPMeterMod(
        PROTOCOL,
        command,
        ofp.OFPMF_KBPS | ofp.OFPMF_BURST | ofp.OFPMF_STATS,
        meter,
        [parser.OFPMeterBandDrop(rate, burst)],
    ),
).pack


def band(rate_bps: float, refilled_every_s: float = math.inf) -> tuple[int, int]:
    """A meter's rate in kbit/s and burst in kbit."""
    lowered_bps, burst_bits = bands(min(rate_bps, 4e9), refilled_every_s)
    return round(float(lowered_bps) / 1000), round(float(burst_bits) / 1000)


class StationMeters:
    """Arrays have shape (2, slices). Messages are appended to the list that a method is given.

    Changing a meter also zeroes its counters, so a last reading goes in the same write.
    """

    def __init__(self, slices: int, window_s: float) -> None:
        self._window_s = window_s
        self._places = {
            meter_id(way, index): (way, index) for way in (0, 1) for index in range(slices)
        }
        self._rates_bps: Floats = np.zeros((2, slices))
        # Until it has rates, a meter keeps what the switch has, and a new one lets little through.
        self._wanted: dict[int, tuple[int, int]] = {}
        self.forget()

    def forget(self) -> None:
        """The connection is gone."""
        self._has: dict[int, tuple[int, int]] | None = None
        self._set_since: dict[int, tuple[int, int]] = {}
        #: For each reading under way: its sample's number, and the meters zeroed right after it.
        self._asked: deque[tuple[int | None, list[int]]] = deque()
        #: Each meter's age in seconds, bytes offered and bytes dropped, at the last reading.
        self._counters = np.full((3, *self._rates_bps.shape), np.nan)
        self._since_sample = np.full_like(self._counters, np.nan)

    def set_rates(self, rates_bps: Floats, out: list[bytes]) -> None:
        for meter, place in self._places.items():
            changes = rates_bps[place] != self._rates_bps[place]
            self._wanted[meter] = band(rates_bps[place], self._window_s if changes else math.inf)
        self._rates_bps = rates_bps
        self._send(out)

    def begin_reading(self) -> None:
        self._set_since.clear()

    def reconcile(self, found: Mapping[int, tuple[int, int]], out: list[bytes]) -> None:
        """Take the switch's word for its meters, except those set since it was asked."""
        self._has = {**found, **self._set_since}
        self._send(out)

    def read(self, sample: int | None, out: list[bytes], zeroed: Iterable[int] = ()) -> None:
        if self._has is not None:
            self._asked.append((sample, list(zeroed)))
            out.append(_READ)

    def take(self, statistics: Iterable[Any]) -> tuple[int, Floats] | None:
        """Take a reading. If it ends a sample: its number, and its seconds, bytes and drops."""
        if not self._asked:
            return None
        sample, zeroed = self._asked.popleft()
        counters = np.full_like(self._counters, np.nan)
        for each in statistics:
            if place := self._places.get(each.meter_id):
                # The switch's own clock times the sample, whatever the control channel's delay.
                age_s = each.duration_sec + each.duration_nsec / 1e9
                dropped = sum(part.byte_band_count for part in each.band_stats)
                counters[:, place[0], place[1]] = age_s, each.byte_in_count, dropped
        step = counters - self._counters
        self._since_sample += np.where((step >= 0).all(axis=0), step, np.nan)
        self._counters = counters
        for meter in zeroed:
            self._counters[(slice(1, 3), *self._places[meter])] = 0
        if sample is None:
            return None
        totals, self._since_sample = self._since_sample, np.zeros_like(counters)
        return sample, totals

    def _send(self, out: list[bytes]) -> None:
        if (has := self._has) is None:
            return
        wanted = self._wanted or {meter: has.get(meter, band(0)) for meter in self._places}
        changed = [meter for meter in wanted if has.get(meter) != wanted[meter]]
        if changed:
            self.read(None, out, zeroed=changed)
        for meter in changed:
            command = ofp.OFPMC_MODIFY if meter in has else ofp.OFPMC_ADD
            has[meter] = self._set_since[meter] = wanted[meter]
            out.append(_meter_mod(command, meter, *has[meter]))
