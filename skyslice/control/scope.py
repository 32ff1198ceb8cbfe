"""Which pairs of stations a controller must route, and for how long."""

import math
from dataclasses import dataclass
from typing import Self

from skyslice.arrays import Bools
from skyslice.network import Network


@dataclass(frozen=True, eq=False)
class Scope:
    """Live, any host may send to any other. A simulation knows its senders beforehand."""

    #: By source and destination.
    talks: Bools
    end_s: float = math.inf

    @classmethod
    def everything(cls, network: Network) -> Self:
        return cls(network.talks)
