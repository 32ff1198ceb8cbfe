"""A constellation: satellites, their orbits, and the links that their lasers are set up for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress

import numpy as np

from skyslice.arrays import Bools, Floats, Ints
from skyslice.geometry.earth import ATMOSPHERE_KM, clearance_km, latitude_deg


@dataclass(frozen=True)
class LeftOut:
    """A record of an element file that is not part of the network."""

    name: str
    #: The kind of reason, a colon, and the particulars.
    reason: str


@dataclass(frozen=True, eq=False)
class Constellation:
    names: tuple[str, ...]
    start: datetime
    #: Scenario seconds after `start`, shape (times,), to Earth-fixed km, (times, satellites, 3).
    positions: Callable[[Floats], Floats]
    #: Pairs of satellites, shape (links, 2), each pair once.
    links: Ints
    #: For each link, the latitude beyond which it is off; 90 or more for one that never is.
    cutoff_deg: Floats
    #: Each satellite's plane, or -1 where the links were given and no planes inferred.
    planes: Ints
    left_out: tuple[LeftOut, ...] = ()
    #: Which shell was taken, where there was a choice.
    notes: tuple[str, ...] = ()
    #: The constellation that `keep` cut this one from, if it did.
    whole: "Constellation | None" = None

    def keep(self, kept: Bools) -> "Constellation":
        """Only some of the satellites, in the same order, and the links among them."""
        rows = kept[self.links].all(axis=1)
        return replace(
            self,
            names=tuple(compress(self.names, kept)),
            positions=lambda seconds: self.positions(seconds)[:, kept],
            links=(np.cumsum(kept) - 1)[self.links[rows]],
            cutoff_deg=self.cutoff_deg[rows],
            planes=self.planes[kept],
            whole=self.whole or self,
        )

    def link_margin(self, positions: Floats) -> Floats:
        """Positive while a link works: above the atmosphere, and short of its polar cutoff."""
        a, b = self.links.T
        height = clearance_km(positions[..., a, :], positions[..., b, :]) - ATMOSPHERE_KM
        latitude = np.abs(latitude_deg(positions))
        room_deg = self.cutoff_deg - np.maximum(latitude[..., a], latitude[..., b])
        return np.minimum(height / 100, np.where(self.cutoff_deg < 90, room_deg, np.inf))


def distinct_links(pairs: Ints) -> tuple[Ints, Ints]:
    """Each pair of two different satellites once, and the row of `pairs` that it came from."""
    ordered = np.sort(pairs.reshape(-1, 2), axis=1)
    links, rows = np.unique(ordered, axis=0, return_index=True)
    keep = links[:, 0] != links[:, 1]
    return links[keep], rows[keep]
