"""The compiled event loop: TCP flows through a meter, random loss, a drop-tail queue and a delay.

Nothing overtakes, so a packet's fate is known when it is sent, and the only events are sends,
acknowledgements and timers. As in Linux: paced bursts of a millisecond's data, an acknowledgement
for every second packet (every one while there is a hole), RACK, tail-loss probes and timeouts.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from policies.congestion import classic, paper
from policies.congestion.layout import GAINS, NOTICE_S
from policies.congestion.records import NEWRENO, PAPER, QLCC, RING
from policies.congestion.sender import pacing, rounds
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


#: What can happen next to a flow.
ACK_ARRIVES, DELAYED_ACK_DUE, SEND, TIMER = range(4)


class Memory(NamedTuple):
    """All of a simulation. `link` and `policy` are arrays of one record, so they can be changed."""

    link: np.ndarray
    #: A row for each time bin, and a ring of the times at which queued packets leave.
    path: Floats
    queue: Floats
    flows: np.ndarray
    policy: np.ndarray
    paper_values: Floats
    history: Floats
    log: np.ndarray


# Counting references to the arrays at every event would take as long as the work.
@njit(cache=True, _nrt=False, error_model="numpy")
def advance(memory: Memory, rng: Generator, until_s: float, decisions: int) -> None:
    """Run until the time is up, or the log holds that many decisions. No entry is overwritten."""
    link, policy, path, flows = memory.link[0], memory.policy[0], memory.path, memory.flows
    while link.logged < decisions:
        when, which, kind = until_s, -1, ACK_ARRIVES
        for index in range(len(flows)):
            flow = flows[index]
            if flow.ack_head < flow.ack_tail:
                if flow.ack_at[flow.ack_head % RING] < when:
                    when, which, kind = flow.ack_at[flow.ack_head % RING], index, ACK_ARRIVES
            elif flow.ack_due < when:
                when, which, kind = flow.ack_due, index, DELAYED_ACK_DUE
            if flow.send_at < min(when, flow.stop_s) and (flow.burst or _has_room(flow)):
                when, which, kind = flow.send_at, index, SEND
            if flow.timer_at < min(when, flow.stop_s):
                when, which, kind = flow.timer_at, index, TIMER
        link.now = max(link.now, when)
        if which < 0:
            return
        flow = flows[which]
        if kind == DELAYED_ACK_DUE:
            _acknowledge(flow, link, path, flow.ack_due, flow.unacked, rng)
        elif kind == ACK_ARRIVES:
            packets, lost, rtt = _take_ack(flow, link.now)
            if flow.algorithm == PAPER:
                paper.on_ack(flow, link, memory.paper_values[which], packets, rtt, rng)
            elif flow.algorithm >= NEWRENO:
                if flow.resolved > flow.recover and not lost:
                    classic.grow(flow, link.now, packets, rtt)
            elif _run_qlcc(flow, link, policy, packets, lost, rtt, rng):
                entry = memory.log[link.logged]
                entry.time_s, entry.flow = link.now, which
                entry.state, entry.action = flow.sender.state, flow.sender.action
                entry.reward = _reward(flow, link, path, flows)
                link.logged += 1
        elif kind == TIMER:
            _time_out(flow, link.now)
        else:
            _send(flow, link, path, memory.queue, memory.history[which], rng)


@njit(cache=True, inline="always")
def _has_room(flow: Flow) -> bool:
    """Linux waits until a whole burst fits in the window."""
    return flow.sent - flow.resolved + max(flow.segments, 1) <= min(
        int(flow.cwnd + flow.dwnd), RING // 2
    )


@njit(cache=True, inline="always")
def _row(link: Link, path: Floats, time_s: float) -> int:
    return min(int(time_s / link.bin_s), len(path) - 1)


@njit(cache=True, inline="always")
def _capacity(link: Link, path: Floats, time_s: float) -> float:
    """How many packets the link could have carried by then."""
    row = _row(link, path, time_s)
    return path[row, CAPACITY] + path[row, RATE] * (time_s - row * link.bin_s)


@njit(cache=True, inline="always")
def _send(
    flow: Flow, link: Link, path: Floats, queue: Floats, history: Floats, rng: Generator
) -> None:
    now, slot = link.now, flow.sent % RING
    if flow.burst == 0:
        flow.burst = max(flow.segments, 1)
        flow.burst_s = flow.burst / flow.pacing if flow.pacing else 0.0
    flow.burst -= 1
    flow.send_at = now if flow.burst else now + flow.burst_s
    if flow.sent == flow.resolved:
        flow.timer_at = now + _timeout(flow)
    flow.sent += 1
    flow.sent_at[slot] = now
    resent = flow.resend > 0
    flow.resend -= resent
    flow.was_resent[slot] = resent
    flow.was_dropped[slot] = dropped = _dropped(link, queue, rng)
    column = min(int(now / link.history_s), history.shape[1] - 1)
    history[SENT, column] += 1
    if dropped:
        history[DROPPED, column] += 1
        flow.holes += not resent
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
    flow.passed += 1
    flow.wait_sum += start - now
    history[DELAY_SUM, column] += arrival - now + flow.extra_s
    history[GOODPUT, min(int(arrival / link.history_s), history.shape[1] - 1)] += 1
    if flow.ack_due < arrival:
        _acknowledge(flow, link, path, flow.ack_due, flow.unacked, rng)
    # Linux acknowledges a connection's first packets at once, too.
    if flow.holes or flow.passed <= 16 or (flow.ack_due < math.inf and not link.gather_s):
        _acknowledge(flow, link, path, arrival, flow.sent, rng)
    else:
        flow.ack_due, flow.unacked = (
            min(flow.ack_due, arrival + (link.gather_s or DELAYED_ACK_S)),
            flow.sent,
        )
    flow.holes -= resent


@njit(cache=True, inline="always")
def _dropped(link: Link, queue: Floats, rng: Generator) -> bool:
    if link.meter_rate:
        earned = link.meter_rate * (link.now - link.tokens_at)
        link.tokens, link.tokens_at = min(link.tokens + earned, link.meter_burst), link.now
        if link.tokens < 1:
            return True
        link.tokens -= 1
    if link.loss and rng.random() < link.loss:
        return True
    while link.queue_head < link.queue_tail and queue[link.queue_head % len(queue)] <= link.now:
        link.queue_head += 1
    return link.queue_tail - link.queue_head >= len(queue)


@njit(cache=True, inline="always")
def _acknowledge(
    flow: Flow, link: Link, path: Floats, at: float, upto: int, rng: Generator
) -> None:
    back = at + path[_row(link, path, at), DELAY] + 2 * flow.extra_s + link.noise_s * rng.random()
    flow.returned_at = max(back, flow.returned_at)
    flow.ack_at[flow.ack_tail % RING], flow.ack_upto[flow.ack_tail % RING] = flow.returned_at, upto
    flow.ack_tail += 1
    flow.ack_due = math.inf


@njit(cache=True)
def _take_ack(flow: Flow, now: float) -> tuple[int, int, float]:
    """Packets delivered, packets found lost because a later one arrived, and the round trip."""
    upto = flow.ack_upto[flow.ack_head % RING]
    flow.ack_head += 1
    lost = 0
    for packet in range(flow.resolved, upto):
        lost += flow.was_dropped[packet % RING]
    packets = upto - flow.resolved - lost
    if lost and upto > flow.recover:
        flow.recover = flow.sent
        if flow.algorithm >= NEWRENO:
            classic.shrink(flow)
    flow.resolved = upto
    flow.resend += lost
    rtt = now - flow.sent_at[(upto - 1) % RING]
    flow.srtt += (rtt - flow.srtt) / 8 if flow.srtt else rtt
    flow.min_rtt = min(flow.min_rtt, rtt)
    flow.backoff = 0
    flow.timer_at = now + _timeout(flow)
    return packets, lost, rtt


@njit(cache=True)
def _timeout(flow: Flow) -> float:
    if flow.backoff == 0 and flow.resolved > flow.recover:
        return 2 * flow.srtt + (MIN_TIMEOUT_S if flow.sent - flow.resolved <= 1 else 0.004)
    return (1.5 * flow.srtt + MIN_TIMEOUT_S) * (1 << min(max(flow.backoff - 1, 0), 8))


@njit(cache=True)
def _time_out(flow: Flow, now: float) -> None:
    """Send a tail-loss probe or, if that was tried or recovery is under way, start again."""
    probing = flow.backoff == 0 and flow.resolved > flow.recover
    # While an acknowledgement is on its way the timeout is spurious, and Linux undoes it.
    if not probing and flow.ack_head == flow.ack_tail and flow.ack_due == math.inf:
        flow.resend += flow.sent - flow.resolved
        flow.resolved = flow.sent
        if flow.algorithm >= NEWRENO and flow.sent > flow.recover and flow.cwnd > 1:
            classic.shrink(flow)
        flow.cwnd, flow.dwnd, flow.segments, flow.recover = 1.0, 0.0, 1, 0
        flow.backoff = max(flow.backoff, 1)
    flow.burst = 1
    flow.backoff += 1
    flow.timer_at = now + _timeout(flow)


@njit(cache=True)
def _run_qlcc(
    flow: Flow, link: Link, policy: Any, packets: int, lost: int, rtt: float, rng: Generator
) -> bool:
    """Give the sender an acknowledgement, as the kernel does. True if the table chose."""
    ack, s = flow.ack, flow.sender
    ack.now, ack.hint = int((link.now + link.clock_s) * 1e6), link.hint
    if link.handover_every_s:
        passed = (link.now + NOTICE_S - link.first_handover_s) // link.handover_every_s
        announced_s = link.first_handover_s + passed * link.handover_every_s
        ack.hint = max(ack.hint, int((announced_s + link.clock_s) * 1e6))
    ack.rtt = 0 if flow.was_resent[(flow.resolved - 1) % RING] else int(rtt * 1e6)
    ack.delivered, ack.lost = packets, lost
    decided = rounds.on_ack(s, policy, ack) == 1
    if decided and rng.random() < link.explore:
        stray = int(rng.random() * (2 * EXPLORE_STEPS + 1)) - EXPLORE_STEPS
        overrule(flow, policy, min(max(s.action + stray, 0), ACTIONS - 1))
    elif s.window:
        _obey(flow)
    return decided


@njit(cache=True)
def _reward(flow: Flow, link: Link, path: Floats, flows: np.ndarray) -> float:
    """Since the flow's last decision: minus capacity left idle, queueing, and unfairness.

    The sender sees none of these. Only training does.
    """
    everyone, sharing = 0, 0
    for other in flows:
        everyone += other.passed
        sharing += other.start_s <= link.now < other.stop_s and other.algorithm == QLCC
    capacity = _capacity(link, path, link.now)
    idle = link.idle + max(capacity - link.served, 0.0)
    mine = max(flow.passed - flow.passed_before, 1)
    unused = (idle - flow.idle_before) / max(capacity - flow.capacity_before, 1.0)
    rtt = 2 * (path[_row(link, path, link.now), DELAY] + flow.extra_s) + 1e-3
    queueing = math.log1p((flow.wait_sum - flow.wait_before) / mine / rtt)
    unfair = abs(math.log(mine * max(sharing, 1) / max(everyone - flow.all_before, 1)))
    flow.idle_before, flow.capacity_before, flow.wait_before = idle, capacity, flow.wait_sum
    flow.passed_before, flow.all_before = flow.passed, everyone
    return (
        math.log(max(1 - unused, 0.02)) - link.delay_weight * queueing - UNFAIRNESS_WEIGHT * unfair
    )


@njit(cache=True)
def overrule(flow: Flow, policy: Any, action: int) -> None:
    flow.sender.action = action
    flow.sender.gain_shift = flow.sender.pacing_shift = 0
    pacing.pace(flow.sender, policy)
    _obey(flow)


@njit(cache=True)
def _obey(flow: Flow) -> None:
    flow.cwnd, flow.pacing = flow.sender.window, flow.sender.pacing / 1e3
    flow.segments = int(min(flow.pacing / 1024, flow.cwnd / 3, 44))
