"""When the sender drains its queue, and what it makes of the round trip that is left."""

from numba import njit

from policies.congestion.layout import GAINS
from policies.congestion.sender.estimates import (
    margin,
    path_jitter,
)
from policies.congestion.sender.rivals import weigh_rivals
from policies.congestion.sender.terms import (
    CRUISING,
    MIN_RATE,
    SCALE,
    Ack,
    Sender,
)

#: The action for rounds in which the table is not asked.
STEADY = GAINS.index(1120)
DRAIN_PERIOD_US = 1 << 21


@njit(cache=True)
def set_tick(s: Sender, ack: Ack) -> int:
    """Drains fall on multiples of a power of two, so flows with different delays still meet."""
    period = DRAIN_PERIOD_US
    for _ in range(3):
        if period < max(8 * s.floor, 4 * s.base):
            period *= 2
    s.tick = (ack.now // period + 1) * period
    return 0


@njit(cache=True)
def is_handing_over(s: Sender, ack: Ack) -> int:
    return s.hint < ack.hint and ack.hint <= ack.now


@njit(cache=True)
def read_drain(s: Sender, ack: Ack) -> int:
    """Take the new base, and judge whose delay is left when ours is gone."""
    drained = s.rtt_sum // s.samples if s.samples else s.rtt
    if not s.forced and not s.limited:
        # Behind a long queue, drains take most of the time, and no other round may come to do this.
        carried = (s.drain_delivered + s.delivered) * SCALE // (ack.now - s.drain_start)
        s.rate = max(min(s.rate, carried * 3 // 2), MIN_RATE)
    # The path may have grown. If that seems so again at once, other flows have taken the rate.
    if s.restored and ack.now - s.hint > 12 * s.base:
        s.forced = 0
    if s.forced and drained > (s.base + s.rtt) // 2:
        s.rate = max(s.rate, s.peak)
        s.restored = 1
    if s.on_tick:
        s.restored = s.forced
        # A floor that still falls was learned behind a queue.
        s.doubt = min(s.floor, drained) + margin(s, path_jitter(s)) < s.last_floor
        s.last_floor = min(s.floor, drained)
    s.base = drained if s.forced else min(drained, max(s.low, (s.base + drained) // 2))
    if s.on_tick:
        weigh_rivals(s, ack, drained)
    s.floor = min(s.floor, drained)
    s.low = s.rtt = drained
    s.slope = s.forced = 0
    s.peak = s.rate
    s.high = drained
    s.action = STEADY
    s.gain_shift = s.pacing_shift = 0
    s.phase = CRUISING
    return 0
