"""The stations' meters, and the demand that their counters show."""

import numpy as np

from emulation.twin.stages import Stages
from skyslice.arrays import Bools, Floats
from skyslice.control import Observation
from skyslice.metering import SAMPLES, bands
from skyslice.network import Network


class Meters:
    """`probes_bps` is what slice probes put through every meter."""

    def __init__(self, network: Network, stages: Stages, probes_bps: float) -> None:
        self._stages = stages
        self._probes_bps = probes_bps
        self._window_s = network.scenario.slicing.window_s
        self._shape = len(network.stations), 2, len(network.scenario.slices)
        self._rates_bps = np.zeros(stages.meters)
        self._dropped = np.zeros(stages.meters)
        self.sample_s = self._window_s / SAMPLES
        #: For each sample of the window: its seconds, then the bytes offered to each meter.
        self.samples = np.zeros((SAMPLES, 1 + stages.meters))

    def set_rates(self, rates_bps: Floats, reachable: Bools) -> None:
        """A station that is out of the controller's reach keeps the meters that it has."""
        told = np.repeat(reachable, rates_bps[0].size) | (self._rates_bps == 0)
        wanted_bps = np.where(told, rates_bps.ravel(), self._rates_bps)
        changes, self._rates_bps = wanted_bps != self._rates_bps, wanted_bps
        rate_bps, burst = bands(wanted_bps, np.where(changes, self._window_s, np.inf))
        meters = self._stages.table[: len(wanted_bps)]
        meters["rate"] = np.maximum(rate_bps - self._probes_bps, rate_bps / 2) / 8
        meters["burst"] = burst / 8
        meters["tokens"][changes] = burst[changes] / 8

    def observe(self, start_s: float) -> Observation:
        """End a window."""
        seconds, offered = self.samples[:, :1], 8 * self.samples[:, 1:]
        dropped = self._stages.table["dropped"][: len(self._dropped)].copy()
        rates_bps = offered / seconds + self._probes_bps
        counters = np.array(
            [
                rates_bps.max(axis=0),
                rates_bps[-1],
                offered.sum(axis=0) / self._window_s + self._probes_bps,
                # A real meter drops a whole packet or none.
                8 * (dropped - self._dropped) * (dropped - self._dropped >= 32) / self._window_s,
            ]
        ).reshape(4, *self._shape)
        self.samples[:], self._dropped = 0, dropped
        return Observation(start_s, *counters)
