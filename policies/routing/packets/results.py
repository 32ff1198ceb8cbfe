"""What became of the packets."""

from dataclasses import dataclass

import numpy as np

from policies.routing.packets.kernels import DELAY, DELIVERED, ENERGY, FATES, HOPS, OFFERED
from skyslice.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class PacketResults:
    """Every array has one entry for each demand. A mean over no packets is NaN."""

    tally: Floats
    packet_bytes: int
    #: Decisions at which a router of whole paths had no port for the packet, so least delay chose.
    fallbacks: int = 0

    @property
    def offered(self) -> Ints:
        return self.tally[:, OFFERED].astype(int)

    @property
    def delivered(self) -> Ints:
        return self.tally[:, DELIVERED].astype(int)

    @property
    def dropped(self) -> dict[str, Ints]:
        """By cause."""
        causes = enumerate(FATES)
        return {name: self.tally[:, i].astype(int) for i, name in causes if i != DELIVERED}

    @property
    def delay_s(self) -> Floats:
        """The mean one-way delay of delivered packets."""
        return self._mean(DELAY)

    @property
    def hops(self) -> Floats:
        """The mean number of links that delivered packets crossed, ground links included."""
        return self._mean(HOPS)

    @property
    def energy_j(self) -> Floats:
        """Spent on sending and processing, dropped packets included."""
        return self.tally[:, ENERGY]

    def totals(self) -> dict[str, float]:
        """Figures for all the demands together."""
        whole = PacketResults(self.tally.sum(axis=0, keepdims=True), self.packet_bytes)
        bits = 8.0 * self.packet_bytes * whole.delivered
        with np.errstate(invalid="ignore", divide="ignore"):
            figures = {
                "delivered": whole.delivered / whole.offered,
                "delivered_bits": bits,
                "delay_s": whole.delay_s,
                "hops": whole.hops,
                "energy_j": whole.energy_j,
                "bits_per_j": bits / whole.energy_j,
            }
        return {name: float(value[0]) for name, value in figures.items()}

    def _mean(self, column: int) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.tally[:, column] / self.tally[:, DELIVERED]
