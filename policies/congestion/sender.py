"""QLCC's sender: what it measures each round trip, and how an action sets its pace.

numba compiles this file for the simulator, and `emulation.congestion.translate` turns it into C
for the kernel. So it keeps to whole numbers, `if`, `for` over a range, `min`, `max` and `abs`.
The records and their units are in `layout`.
"""

from typing import Any

from numba import njit

from policies.congestion.layout import GAINS, MOST_EDGES

Sender = Any
Policy = Any
Ack = Any

ONE = 1000
#: Packets = rate × time / SCALE.
SCALE = 1_000_000_000
MIN_RATE = 4_000
MIN_WINDOW = 4
MIN_ROUND_US = 4_000
#: In thousandths of a packet. Every flow adds the same, which is worth more to a slow one, so
#: shares converge.
SHARE = 1050
START_GAIN, DRAIN_GAIN, PACING_GAIN = 2500, 750, 1150
SILENCE_US = 12_000
#: The action for rounds in which the table is not asked.
STEADY = GAINS.index(1120)

# A drain sends slowly for a round, and reads those packets' round-trip times in the next.
STARTING, CRUISING, DRAINING, READING = range(4)
DRAIN_PERIOD_US = 1 << 21
#: Drains in a row that must find someone else's queue before the sender competes.
RIVALRY = 2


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
    s.base = s.low = s.floor = s.drained = s.rtt = ack.rtt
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
    s.rtt_sum = s.samples = s.squares = s.delivered = s.lost = s.limited = 0
    return 0


@njit(cache=True)
def end_round(s: Sender, p: Policy, ack: Ack) -> int:
    """Update the estimates, and look up the next action."""
    estimate(s, ack)
    next_round(s, ack)
    watch_loss(s, ack)
    if s.phase == STARTING:
        s.flat = 0 if s.rate > s.peak * 5 // 4 else s.flat + 1
        s.peak = s.rate if s.flat == 0 else s.peak
        if s.flat < 4 and s.rtt < s.base * 3 // 2 and s.loss < 350 * ONE:
            return pace(s, p)
        s.phase = CRUISING
        s.action = STEADY
        set_tick(s, ack)
    if s.rivalry >= RIVALRY:
        return pace(s, p)
    # Sending less shortens a queue. If it has not, the delay is the path's, or someone else's.
    if s.rate >= s.peak or s.rtt < s.high - s.high // 8:
        s.peak = s.rate
        s.high = s.rtt
    s.high = max(s.high, s.rtt)
    if s.rate < s.peak * 4 // 5 and s.rtt > s.base + s.base // 8 + s.jitter:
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
def estimate(s: Sender, ack: Ack) -> int:
    rate = s.delivered * SCALE // (ack.now - s.round_start)
    s.trend = ONE * rate // s.rate
    if s.phase == STARTING:
        s.rate = max(rate, s.rate if s.limited else s.rate // 2)
    elif rate > s.rate or not s.limited:
        s.rate += (rate - s.rate) // 3
    s.rate = max(s.rate, MIN_RATE)
    s.batch += (min(ONE * s.squares // s.delivered, 2 * s.batch + 2 * ONE) - s.batch) // 8
    # In millionths, over about 128 packets.
    packets = s.delivered + s.lost
    s.loss += (ONE * ONE * s.lost - s.loss * packets) // (packets + 128)
    # Jitter follows the median change of slope, which a growing queue or one step does not move.
    rtt = s.rtt_sum // s.samples if s.samples else s.rtt
    step = s.jitter // 16 + 1
    if s.rivalry < RIVALRY:
        s.jitter += step if abs(rtt - s.rtt - s.slope) > s.jitter else -step
    s.jitter = max(s.jitter, 50)
    s.slope = rtt - s.rtt
    s.rtt = rtt
    s.low = min(s.low, rtt)
    # The base falls slowly, so that under jitter it stays near the typical empty round trip.
    s.base = min(s.base + min(rtt - s.base, 0) // 12, rtt + rtt // 4 + 2 * s.jitter)
    s.floor = min(s.floor, rtt)
    return 0


@njit(cache=True)
def is_small(s: Sender) -> int:
    """In a few packets without loss, SHARE is a large queue, and whole packets look like jitter."""
    return s.rate * s.base < 12 * SCALE and s.loss < 20 * ONE


@njit(cache=True)
def path_jitter(s: Sender) -> int:
    """Jitter beyond what the flow causes itself, by sending whole packets."""
    if is_small(s):
        return max(s.jitter - s.base // 4, 0)
    return max(s.jitter - min(SCALE // s.rate, s.base // 8), 0)


@njit(cache=True)
def pace(s: Sender, p: Policy) -> int:
    """Set the window and the pacing rate from the phase and the action."""
    # What is lost at random takes no room at the bottleneck, so send that much more.
    rate = s.rate * ONE // (ONE - min(s.loss // ONE, 400))
    horizon = max(s.base + path_jitter(s), MIN_ROUND_US)
    if is_small(s):
        horizon -= horizon // 20
    if s.phase == DRAINING:
        # Judge by the floor too, in case the base includes a queue.
        window = rate * min(horizon, s.floor + margin(s)) // (SCALE // DRAIN_GAIN)
        window = max(window - ONE, window * 2 // 3)
    elif s.rivalry >= RIVALRY:
        window = s.rival_window
        horizon = max(s.rtt, MIN_ROUND_US)
        s.ceiling = s.suspect_loss = 0
    else:
        gain = START_GAIN if s.phase == STARTING else p.gains[s.action]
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


@njit(cache=True)
def margin(s: Sender) -> int:
    """The most that two drains on one empty path are likely to differ by."""
    return 3000 + s.floor // 32 + 3 * s.jitter


@njit(cache=True)
def weigh_rivals(s: Sender, ack: Ack, drained: int) -> int:
    """A longer path gives the same time at every drain. Another flow's queue keeps changing.

    Only drains on the clock count, because other QLCC flows are draining then too.
    """
    competing = s.rivalry >= RIVALRY
    moved = abs(drained - s.drained) > (s.jitter // 2 + 1000 if competing else 2 * s.jitter + 2500)
    if moved and drained > s.floor + margin(s):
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


@njit(cache=True)
def watch_loss(s: Sender, ack: Ack) -> int:
    """Hold the rate under a meter, which drops without queueing.

    When loss rises, send less than was getting through. A meter's loss then stops, and the
    ceiling stays and creeps up. Random loss goes on, and is put up with from then on.
    """
    packets = s.epoch_delivered + s.epoch_lost
    elapsed = ack.now - s.epoch_start
    if s.phase == STARTING or s.raises < 0:
        # These packets left before the rate was found, or before the ceiling came down.
        s.raises = 0
    elif packets < (128 if s.suspect_loss and s.epoch_lost < 8 else 48) or elapsed < 100_000:
        return 0
    elif s.suspect_loss:
        loss = ONE * s.epoch_lost // packets
        s.random_loss = loss
        if 4 * loss > s.suspect_loss:
            s.random_loss = min((loss + s.suspect_loss) // 2, 350)
            s.ceiling = s.ceiling * 11 // 10 * ONE // (ONE - s.random_loss)
            s.raises = 10
        s.suspect_loss = 0
    else:
        # A cumulative sum of losses beyond those expected, in thousandths of a packet.
        expected = packets * (s.random_loss * 4 // 3 + 20)
        s.excess = max(s.excess + ONE * s.epoch_lost - expected, 0)
        s.raises = min(s.raises + 1, 50)
        s.ceiling += s.ceiling * s.raises // 100
        if s.excess > 5 * ONE + 20 * s.random_loss:
            s.suspect_loss = ONE * s.epoch_lost // packets
            s.ceiling = max(s.epoch_delivered * SCALE // elapsed * 9 // 10, MIN_RATE)
            s.excess = 0
            s.raises = -1
        elif s.ceiling > 4 * s.rate:
            s.ceiling = 0
    s.epoch_start = ack.now
    s.epoch_delivered = s.epoch_lost = 0
    return 0
