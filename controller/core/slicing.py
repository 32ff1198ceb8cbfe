"""Slicing in the core: judges each window, asks about the next, and holds the meters' rates."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from controller.core.grants import Grant, WindowJudge
from controller.core.health import Health
from controller.core.requests import SlicingRequest
from controller.core.sharing import shared
from skyslice.arrays import Bools
from skyslice.control.inputs import Observation
from skyslice.geometry.nodes import Node
from skyslice.links.attenuation import Rain, cell_fades_db
from skyslice.links.budget import longest_range_km, rate_per_block_bps, serving_satellites
from skyslice.network import Network
from skyslice.record.rows import Row


class Slicing:
    def __init__(self, network: Network, health: Health) -> None:
        self._network = network
        self._health = health
        self._longest_range_km = longest_range_km(network)
        self._rain: Mapping[Node, Rain] = {}
        self._serving = serving_satellites(network, 0, self._longest_range_km)
        self._grant = shared(network, self._even_split(), self._serving.satellites)
        self._judge = WindowJudge(network, self._grant)
        self._has_started = False
        #: Windows that start after this are judged. None until it is known what was in force.
        self._judged_s: float | None = None
        self._request: SlicingRequest | None = None
        self.observation: Observation | None = None

    @property
    def grant(self) -> Grant:
        return self._grant

    def resume(self, grant: Grant, judged_s: float) -> None:
        """Before the first step: an earlier controller's last grant, and its last window."""
        self._grant, self._judged_s = grant, judged_s
        self._judge = WindowJudge(self._network, grant)

    def set_rain(self, rain: Mapping[Node, Rain]) -> None:
        self._rain = rain

    def observe(self, observation: Observation) -> list[Row]:
        """A window has ended. Returns its rows for the record."""
        self.observation, rows = observation, list[Row]()
        if self._judged_s is not None and observation.start_s > self._judged_s:
            rows = self._judge.judge(observation)
            # A model shows every station's counters, but a controller cannot read a silent one's.
            unknown = np.where(self._reachable(), 0, np.nan)[:, None, None]
            peak_bps, last_bps = observation.peak_bps + unknown, observation.last_bps + unknown
            heard = replace(observation, peak_bps=peak_bps, last_bps=last_bps)
            ended = round(observation.start_s / self._network.scenario.slicing.window_s)
            self._request = self._request_for(ended + 1, heard)
        return rows

    def take_request(self, now: float) -> SlicingRequest | None:
        """The request about the window that has begun, once."""
        if not self._has_started:
            self._has_started, self._request = True, None
            self._judged_s = -math.inf if self._judged_s is None else self._judged_s
            window = max(0, math.floor(now / self._network.scenario.slicing.window_s))
            return self._request_for(window, self.observation)
        request, self._request = self._request, None
        return request

    def take_grant(self, now: float, grant: Grant | None) -> None:
        """Call it at every step, with the allocators' answer if one has come."""
        if grant:
            self._grant = shared(self._network, grant, self._serving.satellites)
        self._judge.hold(self._grant, self._reachable(), now)

    def _request_for(self, window: int, before: Observation | None) -> SlicingRequest:
        scenario = self._network.scenario
        middle_s = (window + 0.5) * scenario.slicing.window_s
        self._serving = serving_satellites(self._network, middle_s, self._longest_range_km)
        cells = np.array(self._network.roles.cell_nodes)
        fade_db = cell_fades_db(self._network, self._rain, cells, self._serving.elevation_deg)
        rates_bps = rate_per_block_bps(scenario.radio, self._serving.range_km, fade_db)
        return SlicingRequest(window, scenario.slices, rates_bps, before)

    def _reachable(self) -> Bools:
        return self._network.cells_except(self._health.silent)

    def _even_split(self) -> Grant:
        """What each pool has until the allocators answer, at the rate of the longest range."""
        scenario, shape = self._network.scenario, self._network.pool_shape
        rates_bps = rate_per_block_bps(scenario.radio, np.array(self._longest_range_km))
        each = np.maximum(1, self._network.pool_blocks // len(scenario.slices))
        blocks = np.broadcast_to(each[:, None, None], shape)
        return Grant(
            window=None,
            allocator=scenario.slicing.allocator,
            blocks={scenario.slicing.allocator: blocks},
            rate_per_block_bps=np.broadcast_to(rates_bps[:, None], shape),
            requested_blocks=np.zeros(shape),
            max_bps=np.array([1e6 * (one.max_mbps or np.inf) for one in scenario.slices]),
        )
