"""The compiled event loop: TCP flows through a meter, random loss, a drop-tail queue and a delay.

Nothing overtakes, so a packet's fate is known when it is sent, and the only events are sends,
acknowledgements and timers. As in Linux: paced bursts of a millisecond's data, an acknowledgement
for every second packet (every one while there is a hole), RACK, tail-loss probes and timeouts.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from policies.congestion import classic, paper
from policies.congestion.chance import uniform
from policies.congestion.layout import GAINS
from policies.congestion.records import NEWRENO, PAPER, QLCC, RING
from policies.congestion.sender import rounds
from skyslice.arrays import Floats

Flow = Any
Link = Any

DELAYED_ACK_S, MIN_TIMEOUT_S = 0.04, 0.2
ACTIONS = len(GAINS)
#: Exploring strays this many actions either side of the table's.
EXPLORE_STEPS = 3
UNFAIRNESS_WEIGHT = 0.3
#: Columns of the path: packets a second, one-way delay, and packets' worth of capacity so far.
RATE, DELAY, CAPACITY = range(3)
#: Rows of a flow's history, which has a column for each time bin. Goodput counts packets
#: when they arrive; the others count them when they leave.
GOODPUT, DELAY_SUM, SENT, DROPPED = range(4)


@njit(cache=True)
def advance(
    links: np.ndarray,
    path: Floats,
    queue: Floats,
    flows: np.ndarray,
    policies: np.ndarray,
    paper_values: Floats,
    history: Floats,
    log: np.ndarray,
    until_s: float,
    decisions: int,
) -> None:
    """Run until the time is up, or the log holds that many decisions. No entry is overwritten."""
    link, policy = links[0], policies[0]
    while link.logged < decisions:
        when, which, kind = until_s, -1, 0
        for index in range(len(flows)):
            f = flows[index]
            if f.ack_head < f.ack_tail:
                if f.ack_at[f.ack_head % RING] < when:
                    when, which, kind = f.ack_at[f.ack_head % RING], index, 0
            elif f.ack_due < when:
                when, which, kind = f.ack_due, index, 1
            if f.send_at < min(when, f.stop_s) and (f.burst or _has_room(f)):
                when, which, kind = f.send_at, index, 2
            if f.timer_at < min(when, f.stop_s):
                when, which, kind = f.timer_at, index, 3
        link.now = max(link.now, when)
        if which < 0:
            return
        f = flows[which]
        if kind == 1:
            _acknowledge(f, link, path, f.ack_due, f.unacked)
        elif kind == 0:
            packets, lost, rtt = _take_ack(f, link.now)
            if f.algorithm == PAPER:
                paper.on_ack(f, link, paper_values[which], packets, rtt)
            elif f.algorithm >= NEWRENO:
                if f.resolved > f.recover and not lost:
                    classic.grow(f, link.now, packets, rtt)
            elif _run_qlcc(f, link, policy, packets, lost, rtt):
                entry = log[link.logged]
                entry.time_s, entry.flow = link.now, which
                entry.state, entry.action = f.sender.state, f.sender.action
                entry.reward = _reward(f, link, path, flows)
                link.logged += 1
        elif kind == 3:
            _time_out(f, link.now)
        else:
            _send(f, link, path, queue, history, which)


@njit(cache=True, inline="always")
def _has_room(f: Flow) -> bool:
    """Linux waits until a whole burst fits in the window."""
    return f.sent - f.resolved + max(f.segments, 1) <= min(int(f.cwnd + f.dwnd), RING // 2)


@njit(cache=True, inline="always")
def _row(link: Link, path: Floats, time_s: float) -> int:
    return min(int(time_s / link.bin_s), len(path) - 1)


@njit(cache=True, inline="always")
def _capacity(link: Link, path: Floats, time_s: float) -> float:
    """How many packets the link could have carried by then."""
    row = _row(link, path, time_s)
    return path[row, CAPACITY] + path[row, RATE] * (time_s - row * link.bin_s)


@njit(cache=True, inline="always")
def _send(f: Flow, link: Link, path: Floats, queue: Floats, history: Floats, which: int) -> None:
    now, slot = link.now, f.sent % RING
    if f.burst == 0:
        f.burst = max(f.segments, 1)
        f.burst_s = f.burst / f.pacing if f.pacing else 0.0
    f.burst -= 1
    f.send_at = now if f.burst else now + f.burst_s
    if f.sent == f.resolved:
        f.timer_at = now + _timeout(f)
    f.sent += 1
    f.sent_at[slot] = now
    resent = f.resend > 0
    f.resend -= resent
    f.was_resent[slot] = resent
    f.was_dropped[slot] = dropped = _dropped(link, queue)
    column = min(int(now / link.history_s), history.shape[2] - 1)
    history[which, SENT, column] += 1
    if dropped:
        history[which, DROPPED, column] += 1
        f.holes += not resent
        return
    start = max(now, link.free_at)
    done = _capacity(link, path, start) + 1
    link.idle += done - 1 - link.served
    link.served = done
    row = _row(link, path, start)
    while row + 1 < len(path) and path[row + 1, CAPACITY] < done:
        row += 1
    link.free_at = row * link.bin_s + (done - path[row, CAPACITY]) / path[row, RATE]
    queue[link.queue_tail % len(queue)] = link.free_at
    link.queue_tail += 1
    arrival = link.arrived_at = max(link.free_at + path[row, DELAY], link.arrived_at)
    f.passed += 1
    f.wait_sum += start - now
    history[which, DELAY_SUM, column] += arrival - now + f.extra_s
    history[which, GOODPUT, min(int(arrival / link.history_s), history.shape[2] - 1)] += 1
    if f.ack_due < arrival:
        _acknowledge(f, link, path, f.ack_due, f.unacked)
    # Linux acknowledges a connection's first packets at once, too.
    if f.holes or f.passed <= 16 or (f.ack_due < math.inf and not link.gather_s):
        _acknowledge(f, link, path, arrival, f.sent)
    else:
        f.ack_due, f.unacked = min(f.ack_due, arrival + (link.gather_s or DELAYED_ACK_S)), f.sent
    f.holes -= resent


@njit(cache=True, inline="always")
def _dropped(link: Link, queue: Floats) -> bool:
    if link.meter_rate:
        earned = link.meter_rate * (link.now - link.tokens_at)
        link.tokens, link.tokens_at = min(link.tokens + earned, link.meter_burst), link.now
        if link.tokens < 1:
            return True
        link.tokens -= 1
    if link.loss and uniform(link) < link.loss:
        return True
    while link.queue_head < link.queue_tail and queue[link.queue_head % len(queue)] <= link.now:
        link.queue_head += 1
    return link.queue_tail - link.queue_head >= len(queue)


@njit(cache=True, inline="always")
def _acknowledge(f: Flow, link: Link, path: Floats, at: float, upto: int) -> None:
    back = at + path[_row(link, path, at), DELAY] + 2 * f.extra_s + link.noise_s * uniform(link)
    f.returned_at = max(back, f.returned_at)
    f.ack_at[f.ack_tail % RING], f.ack_upto[f.ack_tail % RING] = f.returned_at, upto
    f.ack_tail += 1
    f.ack_due = math.inf


@njit(cache=True)
def _take_ack(f: Flow, now: float) -> tuple[int, int, float]:
    """Packets delivered, packets found lost because a later one arrived, and the round trip."""
    upto = f.ack_upto[f.ack_head % RING]
    f.ack_head += 1
    lost = 0
    for packet in range(f.resolved, upto):
        lost += f.was_dropped[packet % RING]
    packets = upto - f.resolved - lost
    if lost and upto > f.recover:
        f.recover = f.sent
        if f.algorithm >= NEWRENO:
            classic.shrink(f)
    f.resolved = upto
    f.resend += lost
    rtt = now - f.sent_at[(upto - 1) % RING]
    f.srtt += (rtt - f.srtt) / 8 if f.srtt else rtt
    f.min_rtt = min(f.min_rtt, rtt)
    f.backoff = 0
    f.timer_at = now + _timeout(f)
    return packets, lost, rtt


@njit(cache=True)
def _timeout(f: Flow) -> float:
    if f.backoff == 0 and f.resolved > f.recover:
        return 2 * f.srtt + (MIN_TIMEOUT_S if f.sent - f.resolved <= 1 else 0.004)
    return (1.5 * f.srtt + MIN_TIMEOUT_S) * (1 << min(max(f.backoff - 1, 0), 8))


@njit(cache=True)
def _time_out(f: Flow, now: float) -> None:
    """Send a tail-loss probe or, if that was tried or recovery is under way, start again."""
    probing = f.backoff == 0 and f.resolved > f.recover
    # While an acknowledgement is on its way the timeout is spurious, and Linux undoes it.
    if not probing and f.ack_head == f.ack_tail and f.ack_due == math.inf:
        f.resend += f.sent - f.resolved
        f.resolved = f.sent
        if f.algorithm >= NEWRENO and f.sent > f.recover and f.cwnd > 1:
            classic.shrink(f)
        f.cwnd, f.dwnd, f.segments, f.recover = 1.0, 0.0, 1, 0
        f.backoff = max(f.backoff, 1)
    f.burst = 1
    f.backoff += 1
    f.timer_at = now + _timeout(f)


@njit(cache=True)
def _run_qlcc(f: Flow, link: Link, policy: Any, packets: int, lost: int, rtt: float) -> bool:
    """Give the sender an acknowledgement, as the kernel does. True if the table chose."""
    ack, s = f.ack, f.sender
    ack.now, ack.hint = int((link.now + link.clock_s) * 1e6), link.hint
    ack.rtt = 0 if f.was_resent[(f.resolved - 1) % RING] else int(rtt * 1e6)
    ack.delivered, ack.lost = packets, lost
    decided = rounds.on_ack(s, policy, ack) == 1
    if decided and uniform(link) < link.explore:
        stray = int(uniform(link) * (2 * EXPLORE_STEPS + 1)) - EXPLORE_STEPS
        overrule(f, policy, min(max(s.action + stray, 0), ACTIONS - 1))
    elif s.window:
        _obey(f)
    return decided


@njit(cache=True)
def _reward(f: Flow, link: Link, path: Floats, flows: np.ndarray) -> float:
    """Since the flow's last decision: minus capacity left idle, queueing, and unfairness.

    The sender sees none of these. Only training does.
    """
    everyone, sharing = 0, 0
    for other in flows:
        everyone += other.passed
        sharing += other.start_s <= link.now < other.stop_s and other.algorithm == QLCC
    capacity = _capacity(link, path, link.now)
    idle = link.idle + max(capacity - link.served, 0.0)
    mine = max(f.passed - f.passed_before, 1)
    unused = (idle - f.idle_before) / max(capacity - f.capacity_before, 1.0)
    rtt = 2 * (path[_row(link, path, link.now), DELAY] + f.extra_s) + 1e-3
    queueing = math.log1p((f.wait_sum - f.wait_before) / mine / rtt)
    unfair = abs(math.log(mine * max(sharing, 1) / max(everyone - f.all_before, 1)))
    f.idle_before, f.capacity_before, f.wait_before = idle, capacity, f.wait_sum
    f.passed_before, f.all_before = f.passed, everyone
    return (
        math.log(max(1 - unused, 0.02)) - link.delay_weight * queueing - UNFAIRNESS_WEIGHT * unfair
    )


@njit(cache=True)
def overrule(f: Flow, policy: Any, action: int) -> None:
    f.sender.action = action
    rounds.pace(f.sender, policy)
    _obey(f)


@njit(cache=True)
def _obey(f: Flow) -> None:
    f.cwnd, f.pacing = f.sender.window, f.sender.pacing / 1e3
    f.segments = int(min(f.pacing / 1024, f.cwnd / 3, 44))
