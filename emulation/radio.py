"""The rules of a station's radio scheduler, which the live network and the fluid model share.

Each station, direction and slice has a queue. It is served at the slice's granted rate, evenly
among the terminals that have something waiting.
"""

import numpy as np

from skyslice.arrays import Bools, Floats
from skyslice.scenario import Scenario

#: A queue that has been idle may send this much at once beside one frame, or a slot's worth if
#: that is more. A few probes or pings therefore do not wait for each other.
CREDIT_BYTES, SLOT_S = 600, 0.001
#: A queue holds its buffer's time at its rate, but no fewer bytes and no more frames than these.
LEAST_BUFFER_BYTES, MOST_FRAMES = 4 * 1514, 4000
#: With no rate that it is owed, a terminal that is held back wants this many times what it offers.
_UNOWED_GROWTH = 2


def owed_bps(scenario: Scenario) -> Floats:
    """What each slice owes an active terminal. It may be infinite."""
    return np.array([1e6 * (each.user_mbps or np.inf) for each in scenario.slices])


def demand_bytes(offered: Floats, is_held_back: Bools, owed: Floats) -> Floats:
    """A queue's demand in one sample, from arrays with a last axis for its terminals.

    As in the paper's Eq. 4–5, it is the sum of what each terminal offers, up to what it is owed.
    TCP offers only what it is given, so a terminal whose TCP waited throughout wants all of that.
    """
    wanted = np.where(np.isfinite(owed), owed, _UNOWED_GROWTH * offered)
    return np.where(is_held_back, wanted, np.minimum(offered, owed)).sum(axis=-1)
