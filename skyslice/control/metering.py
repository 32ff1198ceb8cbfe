"""What a controller and the stations' radios agree on: how grants are given, and demand is read."""

from typing import NamedTuple

#: Readings in a window.
SAMPLES = 5
#: A radio's queue keeps a slice to its rate. The meter's burst only has to let that through.
BURST_S = 0.05
LEAST_BURST_BITS = 49_000
#: In OpenFlow's statistics a host's port has a queue for each `Direction`, and this much higher
#: one for the radio's report on it.
REPORT_QUEUES = 2


class Band(NamedTuple):
    rate_kbps: int
    burst_kbits: int


def band(rate_bps: float) -> Band:
    """The meter that grants a rate. Open vSwitch rejects a rate of 0 kbit/s."""
    rate_bps = min(rate_bps, 4e9)
    burst_bits = max(LEAST_BURST_BITS, rate_bps * BURST_S)
    return Band(max(1, round(rate_bps / 1000)), round(burst_bits / 1000))
