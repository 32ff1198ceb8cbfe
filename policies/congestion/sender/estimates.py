"""What the sender believes of its path: its rate, its empty round trip, its jitter and loss."""

from numba import njit

from policies.congestion.sender.learned import (
    BASE_FALL,
    BASE_RISE,
    FALL,
    MOST_HEADROOM,
    RISE,
    UNQUEUED,
    constant,
)
from policies.congestion.sender.terms import (
    CRUISING,
    MIN_RATE,
    ONE,
    RIVALRY,
    ROUGH,
    SCALE,
    SMALL,
    SMOOTH,
    STARTING,
    Ack,
    Policy,
    Sender,
)

#: Unevenness beyond this is that of a queue, and not of the path.
MOST_JITTER_US = 10_000
SHORT_PATH_US = 50_000


@njit(cache=True)
def estimate(s: Sender, p: Policy, ack: Ack) -> int:
    rate = s.delivered * SCALE // (ack.now - s.round_start)
    rough = is_rough(s)
    s.trend = ONE * rate // s.rate
    if s.phase == STARTING:
        s.rate = max(rate, s.rate if s.limited else s.rate * 7 // 8)
    elif rate > s.rate:
        s.rate += (rate - s.rate) * constant(s, p, RISE) // ONE
    elif not s.limited:
        s.rate += (rate - s.rate) * constant(s, p, FALL) // ONE
    s.rate = max(s.rate, MIN_RATE)
    s.slow_rate += (s.rate - s.slow_rate) // (1 if s.phase == STARTING else 16)
    s.batch += (min(ONE * s.squares // s.delivered, 2 * s.batch + 2 * ONE) - s.batch) // 8
    # In millionths, over about 128 packets.
    packets = s.delivered + s.lost
    s.loss += (ONE * ONE * s.lost - s.loss * packets) // (packets + 128)
    # Jitter follows the median change of slope, which a growing queue or one step does not move.
    rtt = s.rtt_sum // s.samples if s.samples else s.rtt
    s.rounds += 1
    # It moves fast in a flow's first rounds, unless those may have been spent behind a queue.
    step = s.jitter // (min(2 + s.rounds // 3, 16) if s.floor < SHORT_PATH_US else 16) + 1
    if s.rivalry < RIVALRY:
        s.jitter += step if abs(rtt - s.rtt - s.slope) > s.jitter else -step
    s.jitter = min(max(s.jitter, 50), MOST_JITTER_US)
    s.slope = rtt - s.rtt
    s.rtt = rtt
    s.low = min(s.low, rtt)
    s.smooth += (rtt - s.smooth) // 4
    if s.rate > s.best or s.smooth > s.base * 13 // 10 or s.limited or s.ceiling:
        s.best = s.rate
    s.record = max(s.rate, s.record - s.record // 256)
    jittered = min(s.smooth, s.floor + 4 * s.jitter)
    if s.rate < s.record * 7 // 10 and s.base < jittered and not s.limited:
        # A base below the typical empty round trip shrinks the window in every round.
        s.base += (jittered - s.base) * constant(s, p, BASE_RISE) // ONE
    else:
        s.base += min(rtt - s.base, 0) * constant(s, p, BASE_FALL) // ONE
    s.base = min(s.base, rtt + rtt // 4 + 2 * s.jitter)
    s.floor = min(s.floor, rtt)
    if rough and s.samples and s.phase == CRUISING:
        s.trim += (ONE * s.unqueued // s.samples - constant(s, p, UNQUEUED)) * 36 // 100
        s.trim = min(max(s.trim, -600), 2000)
    s.path = ROUGH if is_rough(s) else SMALL if is_small(s) else SMOOTH
    return 0


@njit(cache=True)
def is_small(s: Sender) -> int:
    """In a few packets without loss, one more is a large queue, and each looks like jitter."""
    return s.rate * s.base < 12 * SCALE and s.loss < 20 * ONE


@njit(cache=True)
def path_jitter(s: Sender) -> int:
    """Jitter beyond what the flow causes itself, by sending whole packets."""
    if is_small(s):
        return max(s.jitter - min(2 * SCALE // s.rate, s.base // 4), 0)
    return max(s.jitter - min(SCALE // s.rate, s.base // 8), 0)


@njit(cache=True)
def is_rough(s: Sender) -> int:
    """Whether the path's capacity or delay flickers, as a radio link's does."""
    return path_jitter(s) > s.base // 16 and s.loss < 20 * ONE


@njit(cache=True)
def has_sagged(s: Sender) -> int:
    """Whether the rate has fallen with no queue to show for it.

    A base that is a little too short shrinks the window in every round, even on an idle link. In
    a small window such a fall is only noise.
    """
    return s.best * s.base > 24 * SCALE and s.rate < s.best * 17 // 20


@njit(cache=True)
def headroom(s: Sender, p: Policy) -> int:
    """The queue that keeps a flickering link busy.

    Jitter alone would feed on itself, since a queue turns flicker in capacity into jitter. So it is
    trimmed until a set share of packets find no queue.
    """
    if is_rough(s):
        most = s.base * constant(s, p, MOST_HEADROOM) // ONE
        return min(path_jitter(s) * (ONE + s.trim) // ONE, most)
    return path_jitter(s)


@njit(cache=True)
def margin(s: Sender, jitter: int) -> int:
    """The most that two drains on one empty path are likely to differ by."""
    return 3000 + s.floor // 32 + 3 * jitter
