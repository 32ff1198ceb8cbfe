"""Notices a flow that fills the queue, and competes with it."""

from numba import njit

from policies.congestion.sender.estimates import margin, path_jitter
from policies.congestion.sender.terms import (
    CRUISING,
    MIN_WINDOW,
    ONE,
    RIVALRY,
    SCALE,
    Ack,
    Sender,
)


@njit(cache=True)
def weigh_rivals(s: Sender, ack: Ack, drained: int) -> int:
    """A longer path gives the same time at every drain. Another flow's queue keeps changing.

    Only drains on the clock count, because other QLCC flows are draining then too.
    """
    competing = s.rivalry >= RIVALRY
    jitter = path_jitter(s)
    moved = abs(drained - s.drained) > (jitter // 2 + 1000 if competing else 2 * jitter + 2500)
    near_floor = s.floor + margin(s, jitter)
    # A rival's queue is never gone. If it has been in two periods running, the others are QLCC.
    # On a slow link their few packets still meet, so a small part of it may be left.
    left = min(max(s.most - s.floor * 3 // 2, 0) // 5, 3 * SCALE // s.rate)
    emptied = max(s.least, s.last_least) < s.floor + 4000 + left
    s.last_least = s.least
    s.least = SCALE
    s.most = 0
    if emptied and s.rivalry:
        s.rivalry = 0
    elif moved and drained > near_floor and not emptied:
        s.rivalry = min(s.rivalry + 1, RIVALRY + 2)
    elif s.rivalry:
        s.rivalry -= 1
    else:
        s.floor += (min(drained, s.drained) - s.floor) // 3
    if s.rivalry >= RIVALRY and not competing:
        s.rival_window = s.rival_peak = max(s.rate * drained // (SCALE // ONE), MIN_WINDOW * ONE)
        s.rival_since = s.rival_cut = ack.now
    s.drained = drained
    return 0


@njit(cache=True)
def compete(s: Sender, ack: Ack) -> int:
    """Keep a window as CUBIC does (RFC 9438), in thousandths of a packet.

    β is 0.6, not 0.7: paced packets are dropped less often than CUBIC's bursts.
    """
    if s.lost and ack.now - s.rival_cut > 2 * s.rtt:
        s.rival_peak = s.rival_window
        s.rival_window = max(s.rival_window * 6 // 10, MIN_WINDOW * ONE)
        s.rival_cut = ack.now
        # The curve regains its peak K = cbrt(peak) seconds on; Newton's method, in ms.
        k = 8000
        for _ in range(8):
            k = (2 * k + ONE * ONE * s.rival_peak // (k * k)) // 3
        s.rival_since = ack.now + k * ONE
    elif s.phase == CRUISING and not s.limited:
        t = min((ack.now + s.rtt - s.rival_since) // ONE, 100_000)
        cubic = s.rival_peak + t * t * t // 2_500_000
        grown = min(max(cubic, s.rival_window + 500), s.rival_window * 3 // 2)
        s.rival_window = min(grown, max(s.rival_window, 2 * s.delivered * ONE))
    return 0
