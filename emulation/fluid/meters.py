"""The stations' radio queues: their grants, and the demand that they report."""

import math

import numpy as np

from emulation import radio
from emulation.fluid.kernel import MeterSamples
from emulation.fluid.queueing import QueueingNetwork
from skyslice.arrays import Bools, Floats
from skyslice.control.inputs import Observation
from skyslice.control.metering import SAMPLES
from skyslice.network import Network
from skyslice.workload.probing import ProbeSchedule

#: A real queue drops a whole packet or none, so less than this is no drop.
_LEAST_DROP_BYTES = 32
#: A real queue sends a whole frame as soon as it owes nothing.
_FRAME_BYTES = 1514
_LEAST_BPS = 1000


class Meters:
    def __init__(self, network: Network, queueing: QueueingNetwork) -> None:
        self._queueing = queueing
        #: What slice probes put through every meter.
        self._probes_bps = ProbeSchedule.of(network).meter_bps
        self._window_s = network.scenario.slicing.window_s
        self._buffer_s = network.scenario.radio.buffer_ms / 1000
        self._shape = network.pool_shape
        self._owed_bps = np.broadcast_to(radio.owed_bps(network.scenario), self._shape).ravel()
        #: The cells' meters, which come before those of any PoPs.
        self._cells = slice(math.prod(self._shape))
        self._rates_bps = np.zeros(self._cells.stop)
        self.sample_s = self._window_s / SAMPLES
        by_terminal = np.zeros((SAMPLES, queueing.meters, network.terminals.max()))
        self.samples = MeterSamples(np.zeros(SAMPLES), by_terminal, by_terminal.copy())

    def set_rates(self, rates_bps: Floats, reachable: Bools) -> None:
        """A station that is out of the controller's reach keeps the grants that it has."""
        told = np.repeat(reachable, rates_bps[0].size) | (self._rates_bps == 0)
        self._rates_bps = np.where(told, np.maximum(rates_bps.ravel(), _LEAST_BPS), self._rates_bps)
        meters, rate = self._queueing.servers[self._cells], self._rates_bps / 8
        meters["rate"] = np.maximum(rate - self._probes_bps / 8, rate / 2)
        meters["burst"] = np.maximum(radio.CREDIT_BYTES, rate * radio.SLOT_S) + _FRAME_BYTES
        meters["buffer"] = np.maximum(rate * self._buffer_s, radio.LEAST_BUFFER_BYTES)

    def observe(self, start_s: float) -> Observation:
        """End a window."""
        seconds = self.samples.seconds
        offered, held_back_s = (each[:, self._cells] for each in self.samples[1:])
        lasted_s = seconds[:, None, None]
        demand = radio.demand_bytes(
            offered,
            is_held_back=held_back_s > lasted_s - 1e-6,
            owed=self._owed_bps[:, None] / 8 * lasted_s,
        )
        demand_bps = 8 * demand / seconds[:, None] + self._probes_bps
        mean_bps = 8 * offered.sum(axis=(0, 2)) / self._window_s + self._probes_bps
        meters = self._queueing.servers[self._cells]
        dropped_bps = (
            8 * meters["dropped"] * (meters["dropped"] >= _LEAST_DROP_BYTES) / self._window_s
        )
        queued_s = meters["waited"] / np.where(meters["passed"] > 0, meters["passed"], np.nan)
        meters["dropped"] = meters["waited"] = meters["passed"] = 0
        for each in self.samples:
            each[:] = 0
        return Observation(
            start_s,
            peak_bps=demand_bps.max(axis=0).reshape(self._shape),
            last_bps=demand_bps[-1].reshape(self._shape),
            mean_bps=mean_bps.reshape(self._shape),
            dropped_bps=dropped_bps.reshape(self._shape),
            queued_s=queued_s.reshape(self._shape),
        )
