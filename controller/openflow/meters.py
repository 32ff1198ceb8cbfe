"""A station's meters: setting their rates, and reading demand from their counters."""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from controller.openflow.encoding import Template, serialise
from controller.openflow.framework import PROTOCOL, ofp, parser
from controller.openflow.pipeline import meter_id
from controller.openflow.radio_reports import READ_QUEUES, RadioCounts, read_totals
from skyslice.arrays import Floats
from skyslice.control.metering import band
from skyslice.slices import Direction

_READ = serialise(parser.OFPMeterStatsRequest(PROTOCOL, 0, ofp.OFPM_ALL))
_meter_mod = Template(
    lambda command, meter, rate, burst: parser.OFPMeterMod(
        PROTOCOL,
        command,
        ofp.OFPMF_KBPS | ofp.OFPMF_BURST | ofp.OFPMF_STATS,
        meter,
        [parser.OFPMeterBandDrop(rate, burst)],
    ),
    command="H",
    meter="I",
    rate="I",
    burst="I",
).pack


class MeterCounts(NamedTuple):
    """A time and the bytes in it, for each of some meters. NaN where that is not known."""

    seconds: Floats
    offered_bytes: Floats
    dropped_bytes: Floats

    @classmethod
    def filled(cls, shape: tuple[int, ...], value: float = np.nan) -> "MeterCounts":
        return cls._make(np.full(shape, value) for _ in cls._fields)


class Sample(NamedTuple):
    number: int
    counts: MeterCounts
    radio: RadioCounts


class StationMeters:
    """Arrays are by direction and slice. Messages are appended to the list that a method is given.

    Changing a meter also zeroes its counters, so a last reading goes in the same write.
    """

    def __init__(self, slices: int) -> None:
        self._slices, self._shape = slices, (len(Direction), slices)
        self._places = {
            meter_id(direction, index): (direction, index)
            for direction in Direction
            for index in range(slices)
        }
        # Until it has rates, a meter keeps what the switch has, and a new one lets little through.
        self._wanted: dict[int, tuple[int, int]] = {}
        self.forget()

    def forget(self) -> None:
        """The connection is gone."""
        self._has: dict[int, tuple[int, int]] | None = None
        self._is_watched = False
        self._set_since: dict[int, tuple[int, int]] = {}
        #: For each reading under way: its sample's number, and the meters zeroed right after it.
        self._asked: deque[tuple[int | None, list[int]]] = deque()
        #: Each meter's age and totals at the last reading, and what the sample under way has.
        self._totals = MeterCounts.filled(self._shape)
        self._sampled = MeterCounts.filled(self._shape)
        #: The same for the radio's queues, whose counters never start again.
        self._radio_totals = self._radio_sampled = RadioCounts.unknown(self._shape)

    def watch(self) -> None:
        """Read the meters while another controller sets them. Each change costs one sample."""
        self._is_watched = True

    def set_rates(self, rates_bps: Floats, out: list[bytes]) -> None:
        self._wanted = {meter: band(rates_bps[place]) for meter, place in self._places.items()}
        self._send(out)

    def begin_reading(self) -> None:
        self._set_since.clear()

    def reconcile(self, found: Mapping[int, tuple[int, int]], out: list[bytes]) -> None:
        """Record the meters that the switch reports, except those set since it was asked."""
        self._has = {**found, **self._set_since}
        self._send(out)

    def read(self, sample: int | None, out: list[bytes], zeroed: Iterable[int] = ()) -> None:
        if self._has is not None or self._is_watched:
            self._asked.append((sample, list(zeroed)))
            out += [_READ] if sample is None else [READ_QUEUES, _READ]

    def take_queues(self, statistics: Iterable[Any]) -> None:
        """They come just before the reading that ends a sample."""
        totals = read_totals(statistics, self._slices)
        self._radio_sampled = RadioCounts._make(np.subtract(totals, self._radio_totals))
        self._radio_totals = totals

    def take(self, statistics: Iterable[Any]) -> Sample | None:
        """Take a reading. Returns the sample that it ends, if it does."""
        if not self._asked:
            return None
        sample, zeroed = self._asked.popleft()
        totals = MeterCounts.filled(self._shape)
        for each in statistics:
            if place := self._places.get(each.meter_id):
                # The switch's own clock times the sample, whatever the control channel's delay.
                totals.seconds[place] = each.duration_sec + each.duration_nsec / 1e9
                totals.offered_bytes[place] = each.byte_in_count
                totals.dropped_bytes[place] = sum(part.byte_band_count for part in each.band_stats)
        gains = np.subtract(totals, self._totals)
        # A count that fell was reset behind our back, so that meter's sample is unknown.
        gains[:, ~(gains >= 0).all(axis=0)] = np.nan
        self._sampled, self._totals = MeterCounts._make(np.add(self._sampled, gains)), totals
        for place in map(self._places.get, zeroed):
            totals.offered_bytes[place] = totals.dropped_bytes[place] = 0
        if sample is None:
            return None
        counts, self._sampled = self._sampled, MeterCounts.filled(self._shape, 0.0)
        return Sample(sample, counts, self._radio_sampled)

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
            rate, burst = wanted[meter]
            out.append(_meter_mod(command=command, meter=meter, rate=rate, burst=burst))
