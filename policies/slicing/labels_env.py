"""`skyslice/SlicingLabels-v0`: a radio network that reports KPIs and verdicts, never demand."""

from typing import Any

import numpy as np

from policies.slicing.env import SlicingEnv
from policies.slicing.paper_traffic import BLOCK_HZ
from skyslice.arrays import Floats, Ints

SLOTS, SLOT_S = 10, 1.0
#: Each slice has between these many on-off sources, whose rate varies from slot to slot.
SOURCES = (8, 16)
ON_S, OFF_S, SOURCE_BPS, RATE_SHAPE = 60.0, 140.0, 1.2e6, 20.0
#: Log-normal shadowing that drifts from window to window, and Rician fading in each slot.
SNR_DB, SHADOWING_DB, SHADOWING_MEMORY, RICIAN_K = 12.0, 3.0, 0.95, 15.0
MAX_DELAY_S, BUFFER_BITS = 0.2, 8e6
#: The KPIs' relative error, and the values that are reported as 1.
KPI_NOISE, FULL_BPS, FULL_BITS_PER_HZ = 0.1, 15e6, 8.0


class LabelsEnv(SlicingEnv):
    """Bursty sources feed one queue a slice, drained through a fading channel.

    A window is violated if the queue ever holds more than `MAX_DELAY_S` of service. The context is
    the last window's throughput, longest queue and spectral efficiency, each noisy and in about
    [0, 1]. `requested` and `peak` are always None.
    """

    def __init__(
        self, *, slices: int = 5, budget: int = 200, windows: int = 1500, penalty: float = 100.0
    ) -> None:
        super().__init__(slices, budget, windows, 3, penalty)

    def begin(self) -> None:
        rng = self.np_random
        sources = rng.integers(*SOURCES, self.slices, endpoint=True)
        self._exists = np.arange(SOURCES[1])[:, None] < sources
        self._on = self._exists & (rng.random(self._exists.shape) < ON_S / (ON_S + OFF_S))
        self._shadowing_db = rng.normal(0, SHADOWING_DB, self.slices)
        self._queue_bits = np.zeros(self.slices)
        # The first KPIs come from a window in which the pool was split evenly.
        self.serve(np.full(self.slices, self.budget // self.slices))

    def outlook(self) -> tuple[None, Floats]:
        return None, self._kpis

    def serve(self, blocks: Ints) -> dict[str, Any]:
        offered, efficiency = self._offered_bits(), self._bits_per_hz()
        service_bps = blocks * BLOCK_HZ * efficiency
        queues, sent = np.empty_like(offered), np.zeros(self.slices)
        for slot in range(SLOTS):
            waiting = self._queue_bits + offered[slot]
            served = np.minimum(waiting, service_bps[slot] * SLOT_S)
            queues[slot] = self._queue_bits = np.minimum(waiting - served, BUFFER_BITS)
            sent += served
        kpis = [
            sent / (SLOTS * SLOT_S * FULL_BPS),
            queues.max(axis=0) / BUFFER_BITS,
            efficiency.mean(axis=0) / FULL_BITS_PER_HZ,
        ]
        self._kpis = np.transpose(kpis) * self.np_random.lognormal(0, KPI_NOISE, (self.slices, 3))
        late = (queues > MAX_DELAY_S * service_bps) | (queues == BUFFER_BITS)
        return {"violated": late.any(axis=0), "peak": None}

    def _offered_bits(self) -> Floats:
        rng, active = self.np_random, np.empty((SLOTS, self.slices))
        luck = rng.random((SLOTS, *self._on.shape))
        stays, starts = luck >= SLOT_S / ON_S, (luck < SLOT_S / OFF_S) & self._exists
        for slot in range(SLOTS):
            self._on = np.where(self._on, stays[slot], starts[slot])
            active[slot] = self._on.sum(axis=0)
        return rng.gamma(RATE_SHAPE * active, SOURCE_BPS * SLOT_S / RATE_SHAPE)

    def _bits_per_hz(self) -> Floats:
        rng = self.np_random
        drift = rng.normal(0, SHADOWING_DB * np.sqrt(1 - SHADOWING_MEMORY**2), self.slices)
        self._shadowing_db = SHADOWING_MEMORY * self._shadowing_db + drift
        fading = rng.noncentral_chisquare(2, 2 * RICIAN_K, (SLOTS, self.slices))
        snr = 10 ** ((SNR_DB + self._shadowing_db) / 10) * fading / (2 * RICIAN_K + 2)
        return np.log2(1 + snr)
