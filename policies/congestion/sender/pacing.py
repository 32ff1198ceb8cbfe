"""The window and the pacing rate that a sender's estimates and its action come to."""

from numba import njit

from policies.congestion.sender.estimates import (
    has_sagged,
    headroom,
    margin,
)
from policies.congestion.sender.learned import (
    DOUBT_GAIN,
    DRAIN_GAIN,
    HORIZON,
    PACING_GAIN,
    RECOVERY_GAIN,
    SHARE,
    START_GAIN,
    chosen_gain,
    constant,
)
from policies.congestion.sender.terms import (
    DRAINING,
    MIN_RATE,
    MIN_ROUND_US,
    MIN_WINDOW,
    ONE,
    RIVALRY,
    SCALE,
    STARTING,
    Policy,
    Sender,
)

#: The start and a competing flow pace at this multiple of their window's own rate.
PLAIN_PACING_GAIN = 1150


@njit(cache=True)
def pace(s: Sender, p: Policy) -> int:
    """Set the window and the pacing rate from the phase and the action."""
    # What is lost at random takes no room at the bottleneck, so send that much more.
    rate = s.rate * ONE // (ONE - min(s.loss // ONE, 400))
    horizon = max(s.base + headroom(s, p), MIN_ROUND_US) * constant(s, p, HORIZON) // ONE
    pacing_gain = PLAIN_PACING_GAIN
    if s.phase == DRAINING:
        # Judge by the floor too, in case the base includes a queue.
        shortest = min(horizon, s.floor + margin(s, s.jitter))
        gain = constant(s, p, DOUBT_GAIN if s.on_tick and s.doubt else DRAIN_GAIN)
        window = rate * shortest // (SCALE // gain)
        window = max(window - ONE, window * 2 // 3)
    elif s.rivalry >= RIVALRY:
        window = s.rival_window
        horizon = max(s.rtt, MIN_ROUND_US)
        s.ceiling = s.suspect_loss = 0
    else:
        if s.phase == STARTING:
            gain = constant(s, p, START_GAIN)
            # The first samples may have been lucky ones.
            horizon = max(horizon, min(s.rtt, s.base * 3 // 2))
        else:
            gain = chosen_gain(s, p)
            pacing_gain = min(max(constant(s, p, PACING_GAIN) + s.pacing_shift, 500), 2000)
        if has_sagged(s):
            gain = max(gain, constant(s, p, RECOVERY_GAIN))
        window = rate * gain // ONE * horizon // (SCALE // ONE) + constant(s, p, SHARE)
    # Packets that wait for the rest of their acknowledgement, or of the next burst, fill no link.
    held = max(s.batch - 1500, 500) + max(s.rate // 2000 - 500, 0)
    # The kernel counts whole packets, so a fraction is carried to the next round.
    s.carry += window + held
    s.window = max(s.carry // ONE, MIN_WINDOW)
    s.carry -= s.carry // ONE * ONE
    rate = window * (SCALE // ONE) // horizon * pacing_gain // ONE
    s.pacing = max(min(rate, s.ceiling) if s.ceiling else rate, MIN_RATE)
    return 0
