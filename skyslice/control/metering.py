"""How a slice's rate becomes a meter, and how often meters are read."""

import numpy as np

from skyslice.arrays import Floats

#: Readings in a window.
SAMPLES = 5
BURST_S = 0.05
#: A bucket must hold four whole frames, however low the rate.
LEAST_BURST_BITS = 49_000


def bands(rate_bps: Floats | float, refilled_every_s: Floats | float) -> tuple[Floats, Floats]:
    """Meters' rates in bit/s, and their bursts in bits.

    Changing a meter refills its bucket, so one that changes each window has its rate lowered by
    a burst a window. Open vSwitch rejects a rate of 0 kbit/s.
    """
    burst = np.maximum(LEAST_BURST_BITS, rate_bps * BURST_S / (1 + BURST_S / refilled_every_s))
    return np.maximum(np.maximum(rate_bps - burst / refilled_every_s, rate_bps / 2), 1000), burst
