"""One flow, as every engine is given it."""

import math
from dataclasses import dataclass

from skyslice.geometry.nodes import StationIndex
from skyslice.slices import Pair, SliceIndex

#: Ethernet, IP and UDP.
UDP_HEADER_BYTES = 42
#: A TCP flow that gets nothing through for longer than this has stalled.
STALL_S = 1.0


@dataclass(frozen=True, slots=True)
class Flow:
    """It sends at no more than `rate_bps`, until `stop_s` or until `size_bytes` are sent.

    Rates count headers, and sizes do not. A UDP flow always has a rate, and if it has a size,
    then `stop_s` is no later than when that has been sent.
    """

    start_s: float
    slice: SliceIndex
    source: StationIndex
    destination: StationIndex
    protocol: str
    stop_s: float = math.inf
    rate_bps: float = math.inf
    size_bytes: float = math.inf
    packet_bytes: int = 1514
    congestion: str | None = None
    #: Which of its stations' terminals send and receive it, from 0.
    source_terminal: int = 0
    destination_terminal: int = 0

    @property
    def pair(self) -> Pair:
        return Pair(self.slice, self.source, self.destination)
