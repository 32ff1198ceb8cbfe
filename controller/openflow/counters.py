"""Gathers the switches' counters into one observation for each window."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from controller.openflow.encoding import COOKIE_TAG, COOKIE_TAG_MASK, serialise
from controller.openflow.framework import PROTOCOL, ofp, parser
from controller.openflow.meters import MeterCounts, Sample
from controller.openflow.radio_reports import RadioCounts
from controller.openflow.reading import destination_of
from controller.openflow.shapes import Table
from skyslice.addresses import host_at
from skyslice.arrays import Floats
from skyslice.control.inputs import Observation
from skyslice.control.metering import SAMPLES
from skyslice.geometry.nodes import Node, Port, StationIndex
from skyslice.network import Network
from skyslice.slices import Pair

#: How long after its end a window waits for a station's counters.
PATIENCE_S = 0.39
#: Ports are read from no more switches than this in a window, or the meters' answers come late.
MOST_SWITCHES_READ = 150
PAIRS_XID = 0xFFFF_FF01
READ_PAIRS = serialise(
    parser.OFPFlowStatsRequest(
        PROTOCOL, table_id=Table.OVERLAY, cookie=COOKIE_TAG, cookie_mask=COOKIE_TAG_MASK
    ),
    PAIRS_XID,
)
READ_PORTS = serialise(parser.OFPPortStatsRequest(PROTOCOL, 0, ofp.OFPP_ANY))


class _Rates(NamedTuple):
    peak_bps: Floats
    last_bps: Floats
    mean_bps: Floats


class Counters:
    """Sample `n` ends at `n` fifths of a window on the run's clock."""

    def __init__(self, network: Network, now: float) -> None:
        self._window_s = network.scenario.slicing.window_s
        self._shape = SAMPLES, *network.pool_shape
        self._window = max(0, math.floor(now / self._window_s))
        self._sample = self._window * SAMPLES - 1
        #: By window: each sample's counts of every meter, and of every radio queue.
        self._windows: dict[int, tuple[MeterCounts, RadioCounts]] = {}
        self._port_bps: dict[Port, float] = {}
        self._switches = network.nodes
        #: For each switch in use, the window in which its ports were last asked for.
        self._asked_in: dict[Node, int] = {}
        #: The age in seconds and the bytes of each rule or port, when it was last read.
        self._last: dict[Pair | Port, tuple[float, int]] = {}
        self.choose_counters(network)

    def choose_counters(self, network: Network) -> None:
        """Pairs and ports are read only if some slice's routes depend on them."""
        slices, stations = network.scenario.slices, len(network.stations)
        self._pair_bps = {
            index: np.zeros((stations, stations))
            for index, each in enumerate(slices)
            if each.has_own_routes
        }
        self.reads_pairs = bool(self._pair_bps)
        self.reads_ports = any(each.has_router for each in slices)

    @property
    def next_sample_s(self) -> float:
        return (self._sample + 1) * self._window_s / SAMPLES

    def sample_due(self, now: float) -> int | None:
        if now < self.next_sample_s:
            return None
        self._sample = max(self._sample + 1, math.floor(now / self._window_s * SAMPLES))
        return self._sample

    def switches_to_read(self, in_use: set[Node]) -> Iterable[Node]:
        """All of a small network. In a large one those in use take turns, and the rest are idle."""
        if self._switches <= MOST_SWITCHES_READ:
            return range(self._switches)
        self._port_bps = {port: bps for port, bps in self._port_bps.items() if port.node in in_use}
        self._asked_in = {node: self._asked_in.get(node, -1) for node in sorted(in_use)}
        chosen = sorted(self._asked_in, key=self._asked_in.__getitem__)[:MOST_SWITCHES_READ]
        self._asked_in |= dict.fromkeys(chosen, self._window)
        return chosen

    def add_sample(self, station: StationIndex, sample: Sample) -> None:
        window, number = divmod(sample.number - 1, SAMPLES)
        if window >= self._window:
            meters, radios = self._samples(window)
            counts = zip((*meters, *radios), (*sample.counts, *sample.radio), strict=True)
            for gathered, counted in counts:
                gathered[number, station] = counted

    def add_pairs(self, station: StationIndex, flows: Iterable[Any]) -> None:
        for flow in flows:
            if "eth_dst" in flow.match:
                far = host_at(destination_of(flow))
                rates = self._pair_bps.get(far.slice)
                if rates is not None and far.station < len(rates):
                    pair = Pair(far.slice, station, far.station)
                    rates[station, far.station] = self._rate_bps(pair, flow, flow.byte_count)

    def add_ports(self, node: Node, statistics: Iterable[Any]) -> None:
        for each in statistics:
            port = Port(node, each.port_no)
            self._port_bps[port] = self._rate_bps(port, each, each.tx_bytes)

    def observation(self, now: float) -> Observation | None:
        """The window that has ended, once its counters are all in or it has waited long enough."""
        end_s = (self._window + 1) * self._window_s
        if now < end_s:
            return None
        meters, radios = self._samples(self._window)
        if np.isnan(meters.seconds[-1]).any() and now < end_s + PATIENCE_S:
            return None
        del self._windows[self._window]
        start_s, self._window = self._window * self._window_s, self._window + 1
        offered = self._rates(meters.seconds, meters.offered_bytes)
        # Where no radio reports its users' demand, that is what they offer.
        reported = self._rates(radios.seconds, radios.demand_bytes)
        demand = _Rates._make(np.where(np.isnan(reported.mean_bps), offered, reported))
        sent = np.nansum(radios.sent_packets, axis=0)
        return Observation(
            start_s,
            peak_bps=demand.peak_bps,
            last_bps=demand.last_bps,
            mean_bps=offered.mean_bps,
            dropped_bps=self._rates(meters.seconds, meters.dropped_bytes).mean_bps,
            queued_s=np.nansum(radios.waited_s, axis=0) / np.where(sent > 0, sent, np.nan),
            pair_bps={index: rates.copy() for index, rates in self._pair_bps.items()},
            port_bps=dict(self._port_bps),
        )

    def _rates(self, seconds: Floats, sizes: Floats) -> _Rates:
        """From a window's samples."""
        # A reading that ends a long silence is mostly about earlier windows.
        seconds, sizes = np.where(seconds > 1.5 * self._window_s, np.nan, (seconds, sizes))
        total_s = np.nansum(seconds, axis=0)
        total_s[total_s < self._window_s / 2] = np.nan
        # Readings that were held up and came together say nothing about a peak.
        timed = (seconds > self._window_s / SAMPLES / 2) & ~np.isnan(total_s)
        rates_bps = 8 * sizes / np.where(timed, seconds, np.nan)
        mean_bps = 8 * np.nansum(sizes, axis=0) / total_s
        peak_bps = np.fmax(np.fmax.reduce(rates_bps), mean_bps)
        return _Rates(peak_bps, np.where(timed[-1], rates_bps[-1], mean_bps), mean_bps)

    def _samples(self, window: int) -> tuple[MeterCounts, RadioCounts]:
        if window not in self._windows:
            self._windows[window] = (
                MeterCounts.filled(self._shape),
                RadioCounts.unknown(self._shape),
            )
        return self._windows[window]

    def _rate_bps(self, key: Pair | Port, statistics: Any, count: int) -> float:
        age_s = statistics.duration_sec + statistics.duration_nsec / 1e9
        last_s, last_count = self._last.get(key, (age_s, count))
        self._last[key] = age_s, count
        return max(0.0, 8 * (count - last_count) / (age_s - last_s)) if age_s > last_s else 0.0
