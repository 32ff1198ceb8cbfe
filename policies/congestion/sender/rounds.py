"""The sender's rounds: what it counts in each, and which phase comes next."""

from numba import njit

from policies.congestion.sender.drains import STEADY, is_handing_over, read_drain, set_tick
from policies.congestion.sender.estimates import (
    estimate,
    is_rough,
    is_small,
    margin,
    path_jitter,
)
from policies.congestion.sender.learned import (
    START_QUEUE,
    choose,
    constant,
)
from policies.congestion.sender.losses import suspect_meter, watch_loss
from policies.congestion.sender.pacing import pace
from policies.congestion.sender.rivals import compete
from policies.congestion.sender.terms import (
    CRUISING,
    DRAINING,
    MIN_RATE,
    MIN_ROUND_US,
    ONE,
    READING,
    RIVALRY,
    SCALE,
    SMOOTH,
    STARTING,
    Ack,
    Policy,
    Sender,
)

#: A start whose round trips stay this much too long has surely found a queue.
SURE_QUEUE_US = 35_000
SILENCE_US = 12_000


@njit(cache=True)
def on_ack(s: Sender, p: Policy, ack: Ack) -> int:
    """Take in one acknowledgement. Returns 1 if the table chose an action."""
    s.delivered += ack.delivered
    s.lost += ack.lost
    s.squares += ack.delivered * ack.delivered
    s.limited = max(s.limited, ack.limited)
    if s.base == 0:
        return begin(s, p, ack) if ack.rtt > 0 else 0
    # Rounds must end even when only retransmissions, which cannot be timed, get through.
    sent = ack.now - (ack.rtt if ack.rtt > 0 else s.rtt * 3 // 2)
    if ack.rtt > 0 and sent >= s.sample_from:
        s.rtt_sum += ack.rtt
        s.round_least = min(s.round_least, ack.rtt) if s.samples else ack.rtt
        s.samples += 1
        s.unqueued += 1 if ack.rtt < s.base + s.base * 3 // 16 - s.jitter else 0
    if ack.rtt > 0:
        s.least = min(s.least, ack.rtt)
        s.most = max(s.most, ack.rtt)
    # A silence that held packets up is probably a handover, so the path may be new.
    silence = min(ack.now - s.heard, ack.rtt - s.rtt)
    s.heard = ack.now
    if (
        s.phase == CRUISING
        and silence > SILENCE_US + 3 * s.jitter
        and silence * s.rate > 16 * SCALE
    ):
        s.forced = 1
    if s.phase == CRUISING and (ack.now >= s.tick or is_handing_over(s, ack) or s.forced):
        return drain(s, p, ack)
    if sent < s.round_start or ack.now - s.round_start < MIN_ROUND_US:
        return 0
    if s.phase == DRAINING:
        s.phase = READING
        s.drain_start = s.round_start
        s.drain_delivered = s.delivered
        s.sample_from = (s.round_start + ack.now) // 2
    elif s.phase == READING:
        read_drain(s, ack)
    elif s.delivered < 3:
        return 0
    else:
        return end_round(s, p, ack)
    next_round(s, ack)
    return pace(s, p)


@njit(cache=True)
def begin(s: Sender, p: Policy, ack: Ack) -> int:
    s.base = s.low = s.least = s.last_floor = s.floor = s.drained = s.rtt = ack.rtt
    s.jitter = min(ack.rtt // 32, 2000)
    s.rate = max(5 * SCALE // ack.rtt, MIN_RATE)
    s.hint = ack.hint if ack.hint <= ack.now else 0
    s.path = SMOOTH
    s.epoch_start = ack.now
    next_round(s, ack)
    return pace(s, p)


@njit(cache=True)
def next_round(s: Sender, ack: Ack) -> int:
    if s.rivalry >= RIVALRY:
        compete(s, ack)
    s.epoch_delivered += s.delivered
    s.epoch_lost += s.lost
    s.round_start = ack.now
    s.rtt_sum = s.samples = s.unqueued = s.squares = s.delivered = s.lost = s.limited = 0
    return 0


@njit(cache=True)
def end_round(s: Sender, p: Policy, ack: Ack) -> int:
    """Update the estimates, and look up the next action."""
    estimate(s, p, ack)
    metered = suspect_meter(s, ack)
    next_round(s, ack)
    watch_loss(s, ack)
    if s.phase == STARTING:
        s.flat = 0 if s.rate > s.peak * 5 // 4 else s.flat + 1
        s.peak = s.rate if s.flat == 0 else s.peak
        # While the rate still grows, a long round trip is the path's jitter and not a queue.
        lately = min(s.rtt, s.rtt - s.slope)
        patience = 4 if lately < s.base * constant(s, p, START_QUEUE) // ONE else 2
        patience += 3 if is_small(s) else 0
        if lately > s.base + SURE_QUEUE_US:
            patience = 0
        if not metered and s.flat < patience and s.loss < 350 * ONE:
            return pace(s, p)
        s.phase = CRUISING
        s.action = STEADY
        s.raises = -metered
        set_tick(s, ack)
    if s.rivalry >= RIVALRY:
        return pace(s, p)
    # Sending less shortens a queue. If it has not, the delay is the path's, or someone else's.
    if s.rate >= s.peak or s.rtt < s.high - s.high // 8:
        s.peak = s.rate
        s.high = s.rtt
    s.high = max(s.high, s.rtt)
    fallen = s.peak * 2 // 3 if is_rough(s) else s.peak * 4 // 5
    if s.rate < fallen and s.rtt > s.base + s.base // 8 + s.jitter:
        s.forced = 1
        return drain(s, p, ack)
    choose(s, p, ack, path_jitter(s))
    pace(s, p)
    return 1


@njit(cache=True)
def drain(s: Sender, p: Policy, ack: Ack) -> int:
    if is_handing_over(s, ack):
        s.hint = ack.hint
        s.forced = 1
        s.rivalry = 0 if s.rivalry < RIVALRY else s.rivalry
    s.on_tick = 1 if ack.now >= s.tick else 0
    if s.on_tick:
        set_tick(s, ack)
        if s.base > s.floor + margin(s, path_jitter(s)) and not s.rivalry:
            s.doubt = 1
    s.phase = DRAINING
    next_round(s, ack)
    return pace(s, p)
