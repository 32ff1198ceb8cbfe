"""What a surface policy is given, what it answers, and the rates that follow."""

from dataclasses import dataclass

import numpy as np

from skyslice.arrays import Bools, Complexes, Floats
from skyslice.scenario.cells import Mode, SurfaceSettings


@dataclass(frozen=True)
class Channels:
    """Channels of K users, N elements and M antennas. The links may have leading batch axes.

    They are scaled so that a user's squared channel norm is its SNR with all of the power.
    """

    #: Base station to surface, (N, M).
    incident: Complexes
    #: Surface to users, (K, N).
    onward: Complexes
    #: Base station to users, (K, M).
    direct: Complexes
    #: Which users the surface transmits to, (K,). It reflects to the others.
    indoor: Bools

    def __getitem__(self, index: int) -> "Channels":
        """One draw of a batch."""
        return Channels(self.incident[index], self.onward[index], self.direct[index], self.indoor)

    def facing(self, transmit: Complexes, reflect: Complexes) -> Complexes:
        """The coefficients on each user's side, (K, N)."""
        return np.where(self.indoor[:, None], transmit[..., None, :], reflect[..., None, :])

    def total(self, transmit: Complexes, reflect: Complexes) -> Complexes:
        """Each user's whole channel from the base station, (K, M)."""
        return self.direct + (self.facing(transmit, reflect) * self.onward) @ self.incident

    def gains(self, transmit: Complexes, reflect: Complexes) -> Floats:
        """Each user's SNR with all of the power, under maximum-ratio transmission."""
        total = self.total(transmit, reflect)
        return np.vecdot(total, total).real


@dataclass(frozen=True)
class Rules:
    """What the hardware can do, and what the users are owed."""

    mode: Mode = "energy-splitting"
    #: Whether an element's two phases must differ by 90°.
    coupled_phases: bool = False
    #: None for continuous phases.
    phase_bits: int | None = None
    #: In bit/s/Hz: one for all users, or one each.
    min_rates: Floats | float = 0.0
    #: The share of the onward and direct links' power that their estimates miss.
    csi_error: float = 0.0

    @classmethod
    def of(cls, settings: SurfaceSettings, min_rates: Floats | None = None) -> "Rules":
        rates = settings.min_rate if min_rates is None else min_rates
        return cls(
            settings.mode, settings.coupled_phases, settings.phase_bits, rates, settings.csi_error
        )

    def short(self, rates: Floats) -> Bools:
        """Which users get less than their minimum, rounding aside."""
        return rates < self.min_rates - 1e-6


def airtime(indoor: Bools, transmit_time: float | None) -> Floats:
    """The share of the time in which each user is served."""
    if transmit_time is None:
        return np.ones(len(indoor))
    return np.where(indoor, transmit_time, 1 - transmit_time)


@dataclass(frozen=True)
class Answer:
    """A setting of the surface and of the base station."""

    #: Each element's coefficient towards the indoors, (N,).
    transmit: Complexes
    #: And towards the outdoors, (N,).
    reflect: Complexes
    #: Each user's share of the power budget, averaged over time, (K,).
    powers: Floats
    #: Under time switching, the share of the time in which the surface transmits.
    transmit_time: float | None = None
    #: No answer that meets the minimum rates has a higher sum rate on the channels given. If
    #: some are `unmet`, no answer at all has.
    bound: float | None = None
    #: The users whose minimum rates the policy could not meet.
    unmet: tuple[int, ...] = ()

    def rates(self, channels: Channels) -> Floats:
        """Each user's spectral efficiency, in bit/s/Hz."""
        snr = self.powers * channels.gains(self.transmit, self.reflect)
        time = airtime(channels.indoor, self.transmit_time)
        return time * np.log1p(snr / np.maximum(time, 1e-100)) / np.log(2)
