"""Gathers the switches' counters into one observation for each window."""

import math
from collections.abc import Iterable
from ipaddress import IPv4Address
from typing import Any

import numpy as np

from controller.core.routers import BASE_ROUTING
from controller.openflow.encoding import COOKIE_TAG, COOKIE_TAG_MASK, serialise
from controller.openflow.framework import PROTOCOL, ofp, parser
from controller.openflow.pipeline import Table
from skyslice.arrays import Floats
from skyslice.control import Observation
from skyslice.metering import SAMPLES
from skyslice.network import Network

#: How long after its end a window waits for a station's counters.
PATIENCE_S = 0.39
PAIRS_XID = 0xFFFF_FF01
READ_PAIRS = serialise(
    parser.OFPFlowStatsRequest(
        PROTOCOL, table_id=Table.OVERLAY, cookie=COOKIE_TAG, cookie_mask=COOKIE_TAG_MASK
    ),
    PAIRS_XID,
)
READ_PORTS = serialise(parser.OFPPortStatsRequest(PROTOCOL, 0, ofp.OFPP_ANY))


class Counters:
    """Sample `n` ends at `n` fifths of a window on the run's clock."""

    def __init__(self, network: Network, now: float) -> None:
        scenario, stations = network.scenario, len(network.stations)
        self._window_s = scenario.slicing.window_s
        self._shape = SAMPLES, 3, stations, 2, len(scenario.slices)
        self._window = max(0, math.floor(now / self._window_s))
        self._sample = self._window * SAMPLES - 1
        self._windows: dict[int, Floats] = {}
        self._port_bps: dict[tuple[int, int], float] = {}
        self._last: dict[tuple[int, ...], tuple[float, int]] = {}
        self.choose_counters(network)

    def choose_counters(self, network: Network) -> None:
        """Pairs and ports are read only if some slice's routes depend on them."""
        slices, stations = network.scenario.slices, len(network.stations)
        self._pair_bps = {
            index: np.zeros((stations, stations))
            for index, each in enumerate(slices)
            if each.routing != BASE_ROUTING or each.chain
        }
        self.reads_pairs = bool(self._pair_bps)
        self.reads_ports = any(each.routing != BASE_ROUTING for each in slices)

    @property
    def next_sample_s(self) -> float:
        return (self._sample + 1) * self._window_s / SAMPLES

    def sample_due(self, now: float) -> int | None:
        if now < self.next_sample_s:
            return None
        self._sample = max(self._sample + 1, math.floor(now / self._window_s * SAMPLES))
        return self._sample

    def add_sample(self, station: int, sample: int, totals: Floats) -> None:
        window, place = divmod(sample - 1, SAMPLES)
        if window >= self._window:
            self._samples(window)[place, :, station] = totals

    def add_pairs(self, station: int, flows: Iterable[Any]) -> None:
        for flow in flows:
            if "ipv4_dst" in flow.match:
                _, index, high, low = IPv4Address(flow.match["ipv4_dst"]).packed
                place = station, (high << 8 | low) - 1
                if (rates := self._pair_bps.get(index - 1)) is not None and place[1] < len(rates):
                    rates[place] = self._rate_bps((index, *place), flow, flow.byte_count)

    def add_ports(self, node: int, ports: Iterable[Any]) -> None:
        for port in ports:
            key = node, port.port_no
            self._port_bps[key] = self._rate_bps(key, port, port.tx_bytes)

    def observation(self, now: float) -> Observation | None:
        """The window that has ended, once its counters are all in or it has waited long enough."""
        end_s = (self._window + 1) * self._window_s
        if now < end_s:
            return None
        if np.isnan(self._samples(self._window)[-1]).any() and now < end_s + PATIENCE_S:
            return None
        seconds, offered, dropped = np.moveaxis(self._windows.pop(self._window), 1, 0)
        start_s, self._window = self._window * self._window_s, self._window + 1
        # A reading that ends a long silence is mostly about earlier windows.
        spans_a_gap = seconds > 1.5 * self._window_s
        seconds[spans_a_gap] = offered[spans_a_gap] = dropped[spans_a_gap] = np.nan
        total_s = np.nansum(seconds, axis=0)
        total_s[total_s < self._window_s / 2] = np.nan
        # Readings that were held up and came together say nothing about a peak.
        timed = (seconds > self._window_s / SAMPLES / 2) & ~np.isnan(total_s)
        rates_bps = 8 * offered / np.where(timed, seconds, np.nan)
        mean_bps = 8 * np.nansum(offered, axis=0) / total_s
        return Observation(
            start_s,
            peak_bps=np.fmax(np.fmax.reduce(rates_bps), mean_bps),
            last_bps=np.where(timed[-1], rates_bps[-1], mean_bps),
            mean_bps=mean_bps,
            dropped_bps=8 * np.nansum(dropped, axis=0) / total_s,
            pair_bps={index: rates.copy() for index, rates in self._pair_bps.items()},
            port_bps=dict(self._port_bps),
        )

    def _samples(self, window: int) -> Floats:
        if window not in self._windows:
            self._windows[window] = np.full(self._shape, np.nan)
        return self._windows[window]

    def _rate_bps(self, key: tuple[int, ...], statistics: Any, count: int) -> float:
        age_s = statistics.duration_sec + statistics.duration_nsec / 1e9
        last_s, last_count = self._last.get(key, (age_s, count))
        self._last[key] = age_s, count
        return max(0.0, 8 * (count - last_count) / (age_s - last_s)) if age_s > last_s else 0.0
