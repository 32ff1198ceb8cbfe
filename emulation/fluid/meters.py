"""The stations' meters, and the demand that their counters show."""

import numpy as np

from emulation.fluid.kernel import MeterSamples
from emulation.fluid.queueing import QueueingNetwork
from skyslice.arrays import Bools, Floats
from skyslice.control.inputs import Observation
from skyslice.control.metering import SAMPLES, bands
from skyslice.network import Network
from skyslice.workload.probing import ProbeSchedule

#: A real meter drops a whole packet or none, so less than this is no drop.
_LEAST_DROP_BYTES = 32


class Meters:
    def __init__(self, network: Network, queueing: QueueingNetwork) -> None:
        self._queueing = queueing
        #: What slice probes put through every meter.
        self._probes_bps = ProbeSchedule.of(network).meter_bps
        self._window_s = network.scenario.slicing.window_s
        self._shape = network.pool_shape
        self._rates_bps = np.zeros(queueing.meters)
        self._dropped = np.zeros(queueing.meters)
        self.sample_s = self._window_s / SAMPLES
        self.samples = MeterSamples(np.zeros(SAMPLES), np.zeros((SAMPLES, queueing.meters)))

    def set_rates(self, rates_bps: Floats, reachable: Bools) -> None:
        """A station that is out of the controller's reach keeps the meters that it has."""
        told = np.repeat(reachable, rates_bps[0].size) | (self._rates_bps == 0)
        wanted_bps = np.where(told, rates_bps.ravel(), self._rates_bps)
        changes, self._rates_bps = wanted_bps != self._rates_bps, wanted_bps
        rate_bps, burst = bands(wanted_bps, np.where(changes, self._window_s, np.inf))
        meters = self._queueing.servers[: len(wanted_bps)]
        meters["rate"] = np.maximum(rate_bps - self._probes_bps, rate_bps / 2) / 8
        meters["burst"] = burst / 8
        meters["tokens"][changes] = burst[changes] / 8

    def observe(self, start_s: float) -> Observation:
        """End a window."""
        offered_bits = 8 * self.samples.offered_bytes
        rates_bps = offered_bits / self.samples.seconds[:, None] + self._probes_bps
        mean_bps = offered_bits.sum(axis=0) / self._window_s + self._probes_bps
        before, self._dropped = (
            self._dropped,
            self._queueing.servers["dropped"][: len(self._dropped)].copy(),
        )
        dropped = self._dropped - before
        dropped_bps = 8 * dropped * (dropped >= _LEAST_DROP_BYTES) / self._window_s
        self.samples.seconds[:] = self.samples.offered_bytes[:] = 0
        return Observation(
            start_s,
            peak_bps=rates_bps.max(axis=0).reshape(self._shape),
            last_bps=rates_bps[-1].reshape(self._shape),
            mean_bps=mean_bps.reshape(self._shape),
            dropped_bps=dropped_bps.reshape(self._shape),
        )
