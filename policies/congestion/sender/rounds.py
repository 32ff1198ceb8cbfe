"""The sender's rounds and drains, and the window that it sets in each."""

from numba import njit

from policies.congestion.layout import GAINS, MOST_EDGES
from policies.congestion.sender.estimates import (
    estimate,
    has_sagged,
    headroom,
    is_rough,
    is_small,
    margin,
    path_jitter,
)
from policies.congestion.sender.losses import suspect_meter, watch_loss
from policies.congestion.sender.rivals import compete, weigh_rivals
from policies.congestion.sender.terms import (
    CRUISING,
    DRAINING,
    MIN_RATE,
    MIN_ROUND_US,
    MIN_WINDOW,
    ONE,
    READING,
    RIVALRY,
    SCALE,
    STARTING,
    Ack,
    Policy,
    Sender,
)

#: In thousandths of a packet. Every flow adds the same, which is worth more to a slow one, so
#: shares converge.
SHARE = 1050
START_GAIN, RECOVERY_GAIN, DRAIN_GAIN, PACING_GAIN = 2500, 1350, 750, 1150
SILENCE_US = 12_000
#: The action for rounds in which the table is not asked.
STEADY = GAINS.index(1120)
DRAIN_PERIOD_US = 1 << 21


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
        s.samples += 1
        s.unqueued += 1 if ack.rtt < s.base + s.base * 3 // 16 - s.jitter else 0
    if ack.rtt > 0:
        s.least = min(s.least, ack.rtt)
    # A silence that held packets up is probably a handover, so the path may be new.
    silence = min(ack.now - s.heard, ack.rtt - s.rtt)
    s.heard = ack.now
    if (
        s.phase == CRUISING
        and silence > SILENCE_US + 3 * s.jitter
        and silence * s.rate > 16 * SCALE
    ):
        s.forced = 1
    if s.phase == CRUISING and (ack.now >= s.tick or ack.hint > s.hint or s.forced):
        return drain(s, p, ack)
    if sent < s.round_start or ack.now - s.round_start < MIN_ROUND_US:
        return 0
    if s.phase == DRAINING:
        s.phase = READING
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
    s.base = s.low = s.least = s.floor = s.drained = s.rtt = ack.rtt
    s.jitter = ack.rtt // 32
    s.rate = max(5 * SCALE // ack.rtt, MIN_RATE)
    s.hint = ack.hint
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
    estimate(s, ack)
    metered = suspect_meter(s)
    next_round(s, ack)
    watch_loss(s, ack)
    if s.phase == STARTING:
        s.flat = 0 if s.rate > s.peak * 5 // 4 else s.flat + 1
        s.peak = s.rate if s.flat == 0 else s.peak
        if not metered and s.flat < 4 and s.rtt < s.base * 3 // 2 and s.loss < 350 * ONE:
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
    state = classify(p, 0, 0, ONE * (s.rtt - s.base) // s.base)
    state = classify(p, state, 1, ONE * path_jitter(s) // s.base)
    state = classify(p, state, 2, p.gains[s.action])
    state = classify(p, state, 3, s.trend)
    s.state = classify(p, state, 4, s.loss // ONE)
    s.action = p.table[s.state]
    pace(s, p)
    return 1


@njit(cache=True)
def classify(p: Policy, state: int, feature: int, value: int) -> int:
    """Append one feature's bin to a state's number."""
    state *= p.bins[feature]
    for edge in range(MOST_EDGES):
        if value < p.edges[feature * MOST_EDGES + edge]:
            return state + edge
    return state + MOST_EDGES


@njit(cache=True)
def pace(s: Sender, p: Policy) -> int:
    """Set the window and the pacing rate from the phase and the action."""
    # What is lost at random takes no room at the bottleneck, so send that much more.
    rate = s.rate * ONE // (ONE - min(s.loss // ONE, 400))
    horizon = max(s.base + headroom(s), MIN_ROUND_US)
    if is_small(s):
        horizon -= horizon // 20
    if s.phase == DRAINING:
        # Judge by the floor too, in case the base includes a queue.
        window = rate * min(horizon, s.floor + margin(s, s.jitter)) // (SCALE // DRAIN_GAIN)
        window = max(window - ONE, window * 2 // 3)
    elif s.rivalry >= RIVALRY:
        window = s.rival_window
        horizon = max(s.rtt, MIN_ROUND_US)
        s.ceiling = s.suspect_loss = 0
    else:
        gain = START_GAIN if s.phase == STARTING else p.gains[s.action]
        if has_sagged(s):
            gain = max(gain, RECOVERY_GAIN)
        window = rate * gain // ONE * horizon // (SCALE // ONE) + SHARE
    # Packets that wait for the rest of their acknowledgement, or of the next burst, fill no link.
    held = max(s.batch - 1500, 500) + max(s.rate // 2000 - 500, 0)
    # The kernel counts whole packets, so a fraction is carried to the next round.
    s.carry += window + held
    s.window = max(s.carry // ONE, MIN_WINDOW)
    s.carry -= s.carry // ONE * ONE
    rate = window * (SCALE // ONE) // horizon * PACING_GAIN // ONE
    s.pacing = max(min(rate, s.ceiling) if s.ceiling else rate, MIN_RATE)
    return 0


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
def drain(s: Sender, p: Policy, ack: Ack) -> int:
    if ack.hint > s.hint:
        s.hint = ack.hint
        s.forced = 1
        s.rivalry = 0 if s.rivalry < RIVALRY else s.rivalry
    s.on_tick = 1 if ack.now >= s.tick else 0
    if s.on_tick:
        set_tick(s, ack)
    s.phase = DRAINING
    next_round(s, ack)
    return pace(s, p)


@njit(cache=True)
def read_drain(s: Sender, ack: Ack) -> int:
    """Take the new base, and judge whose delay is left when ours is gone."""
    drained = s.rtt_sum // s.samples if s.samples else s.rtt
    if s.forced and drained > (s.base + s.rtt) // 2:
        s.rate = max(s.rate, s.peak)
    s.base = drained if s.forced else min(drained, max(s.low, (s.base + drained) // 2))
    if s.on_tick:
        weigh_rivals(s, ack, drained)
    s.floor = min(s.floor, drained)
    s.low = s.rtt = drained
    s.slope = s.forced = 0
    s.peak = s.rate
    s.high = drained
    s.action = STEADY
    s.phase = CRUISING
    return 0
