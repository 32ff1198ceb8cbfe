"""The sender's rounds and drains, and the window that it sets in each."""

from numba import njit

from policies.congestion.layout import GAINS
from policies.congestion.sender.estimates import (
    estimate,
    has_sagged,
    headroom,
    is_rough,
    margin,
    path_jitter,
)
from policies.congestion.sender.learned import (
    DRAIN_GAIN,
    HORIZON,
    PACING_GAIN,
    RECOVERY_GAIN,
    SHARE,
    choose,
    chosen_gain,
    constant,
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
    SMOOTH,
    STARTING,
    Ack,
    Policy,
    Sender,
)

START_GAIN = 2500
#: The start and a competing flow pace at this multiple of their window's own rate.
PLAIN_PACING_GAIN = 1150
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
    metered = suspect_meter(s)
    next_round(s, ack)
    watch_loss(s, ack)
    if s.phase == STARTING:
        s.flat = 0 if s.rate > s.peak * 5 // 4 else s.flat + 1
        s.peak = s.rate if s.flat == 0 else s.peak
        # While the rate still grows, a long round trip is the path's jitter and not a queue.
        patience = 4 if s.rtt < s.base * 3 // 2 else 2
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
def pace(s: Sender, p: Policy) -> int:
    """Set the window and the pacing rate from the phase and the action."""
    # What is lost at random takes no room at the bottleneck, so send that much more.
    rate = s.rate * ONE // (ONE - min(s.loss // ONE, 400))
    horizon = max(s.base + headroom(s, p), MIN_ROUND_US) * constant(s, p, HORIZON) // ONE
    pacing_gain = PLAIN_PACING_GAIN
    if s.phase == DRAINING:
        # Judge by the floor too, in case the base includes a queue.
        shortest = min(horizon, s.floor + margin(s, s.jitter))
        window = rate * shortest // (SCALE // constant(s, p, DRAIN_GAIN))
        window = max(window - ONE, window * 2 // 3)
    elif s.rivalry >= RIVALRY:
        window = s.rival_window
        horizon = max(s.rtt, MIN_ROUND_US)
        s.ceiling = s.suspect_loss = 0
    else:
        gain = START_GAIN
        if s.phase != STARTING:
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
def drain(s: Sender, p: Policy, ack: Ack) -> int:
    if is_handing_over(s, ack):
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
    s.gain_shift = s.pacing_shift = 0
    s.phase = CRUISING
    return 0
