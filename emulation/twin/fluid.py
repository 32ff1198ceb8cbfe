"""The compiled step: flows offer bytes, and each stage on their way passes, holds or drops them.

A stage is a meter, one direction of a link, or a chain's function. Sizes are bytes on the wire.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from skyslice.arrays import Floats, Ints
from skyslice.workload.flow import STALL_S

UDP, TCP, ACKS = range(3)
TICK_S = 0.025
#: TCP starts with ten segments, and Linux's buffers let it have this much in flight.
FIRST_SEGMENTS, MOST_WINDOW = 10, 4e6
#: After a loss TCP keeps this much of its window, and then adds this share in each round trip.
BACK_OFF, GROWTH = 0.7, 0.03
#: What a stage passes depends on the stages before it. Each sweep settles one more bottleneck.
_MOST_SWEEPS = 12
#: Fewer bytes than this are nothing.
_CRUMB = 1e-3
#: A starved queue is taken to get this share of its link, so that its wait is finite.
_LEAST_SHARE = 1e-3


def _record(whole: str, real: str) -> np.dtype:
    return np.dtype([(n, "i8") for n in whole.split()] + [(n, "f8") for n in real.split()])


#: `partner` is a TCP flow's row of acknowledgements. `sink` indexes `delivered`. A way that ends
#: short of its destination has `arrives` 0. `end_s` is when the flow's last byte left or landed.
#: `silent_s` is the time since TCP last got anything through.
FLOW = _record(
    "live kind partner rank sink stages arrives slow_start completed",
    "start_s stop_s end_s rate size packet payload "
    "offer sent entered held received sampled lost resent window rtt_s calm_s "
    "segments lost_segments silent_s stalled_s",
)
#: A meter has a `burst` and no `room`, which is in packets. With `turns`, its queues share it
#: evenly, and not by urgency. From `offered` on, all are counters.
STAGE = _record(
    "tick turns",
    "rate burst tokens filled_s room loss delay_s "
    "offered packets passed dropped queue_drops loss_drops most_queued",
)
#: One priority at one stage, in one tick: its load, the shares that leave and that may stay.
QUEUE = _record("", "bytes packets leaves stays wait_s")


@njit(cache=True)
def advance(
    flows: Any,
    ways: Ints,
    held: Floats,
    stages: Any,
    queues: Any,
    start_s: float,
    end_s: float,
    sample_s: float,
    samples: Floats,
    delivered: Floats,
) -> float:
    """Returns the packets that met a dead end.

    `ways` and `held` have a row for each flow: its stages, and its bytes that wait at each.
    `samples` is a ring, whose rows gain their seconds, and then each meter's offered bytes.
    """
    ticks = max(1, math.ceil((end_s - start_s) / min(TICK_S, sample_s / 2) - 1e-6))
    tick_s, stranded = (end_s - start_s) / ticks, 0.0
    busy, used = np.empty(len(flows), np.int64), np.empty(len(stages), np.int64)
    for tick in range(ticks):
        now = start_s + tick * tick_s
        count = touched = 0
        for row in range(len(flows)):
            flow = flows[row]
            if not flow.live:
                continue
            if flow.kind == UDP:
                _send_datagrams(flow, now + tick_s)
            elif flow.kind == TCP:
                rtt_s = _delay_s(flow, ways[row], stages, queues)
                rtt_s += _delay_s(flows[flow.partner], ways[flow.partner], stages, queues)
                _send_segments(flow, flows[flow.partner].arrives, max(rtt_s, 1e-3), now, tick_s)
            if flow.offer > 0 or flow.held > 0:
                busy[count], count = row, count + 1
                for at in range(flow.stages):
                    stage = stages[ways[row, at]]
                    if not stage.tick:
                        stage.tick, used[touched], touched = 1, ways[row, at], touched + 1
                        saved = stage.tokens + stage.rate * (now - stage.filled_s)
                        stage.tokens = min(stage.burst, saved) + stage.rate * tick_s
        _share(flows, ways, held, stages, queues, busy[:count], used[:touched])
        sample = samples[int((now + tick_s / 2) / sample_s) % len(samples)]
        sample[0] += tick_s
        for row in busy[:count]:
            flow = flows[row]
            landed, lost = _carry(flow, ways[row], held[row], stages, queues, sample[1:])
            if not flow.arrives:
                stranded, landed, lost = stranded + landed / flow.packet, 0.0, lost + landed
            flow.received += landed
            delivered[flow.sink] += landed * flow.payload
            if flow.kind == TCP:
                _acknowledge(flow, flows[flow.partner], landed, lost, now + tick_s)
        for index in used[:touched]:
            stages[index].tick, stages[index].filled_s = 0, now + tick_s
    return stranded


@njit(cache=True, inline="always")
def _send_datagrams(flow: Any, until_s: float) -> None:
    """Whole packets, at the times that the live sender has: a meter's peak sample shows them."""
    if flow.end_s < math.inf or until_s <= flow.start_s:
        return
    due = (min(until_s, flow.stop_s) - flow.start_s) * flow.rate
    sent = np.ceil(min(due, flow.size) / flow.packet - 1e-9) * flow.packet
    flow.offer, flow.sent = sent - flow.sent, sent
    if until_s >= flow.stop_s or due >= flow.size:
        flow.completed, flow.end_s = 1, min(until_s, flow.stop_s)


@njit(cache=True, inline="always")
def _delay_s(flow: Any, way: Ints, stages: Any, queues: Any) -> float:
    delay_s = 0.0
    for at in range(flow.stages):
        delay_s += stages[way[at]].delay_s + queues[way[at], flow.rank].wait_s
    return delay_s


@njit(cache=True, inline="always")
def _send_segments(flow: Any, answered: int, rtt_s: float, now: float, tick_s: float) -> None:
    """A window in each round trip, after one for the handshake."""
    if flow.end_s < math.inf:
        return
    flow.rtt_s = rtt_s
    if flow.start_s <= now < flow.stop_s:
        flow.silent_s += tick_s
    if now >= flow.stop_s:
        flow.end_s = flow.stop_s
    elif answered and (flow.sent > 0 or now >= flow.start_s + rtt_s):
        rate = min(flow.rate, flow.window / rtt_s)
        flow.offer = max(0.0, min(rate * tick_s, flow.size - flow.received - flow.held))
        flow.sent = max(flow.sent, flow.received + flow.held + flow.offer)


@njit(cache=True, inline="always")
def _acknowledge(flow: Any, acks: Any, landed: float, lost: float, now: float) -> None:
    rtt_s = flow.rtt_s
    flow.resent += lost / flow.packet
    flow.segments += (landed + lost) / flow.packet
    flow.lost_segments += lost / flow.packet
    if landed > 0:
        flow.stalled_s, flow.silent_s = stalled_s(flow.stalled_s, flow.silent_s), 0.0
    acks.offer += landed / flow.packet * acks.packet / 2
    flow.lost += lost
    if now < flow.calm_s:
        flow.lost = 0
    elif flow.lost >= flow.packet:
        flow.window = max(2 * flow.packet, BACK_OFF * flow.window)
        flow.slow_start, flow.calm_s = 0, now + rtt_s
    elif flow.window < 2 * flow.rate * rtt_s:
        gain = math.log(2) if flow.slow_start else max(GROWTH, flow.packet / flow.window)
        flow.window = min(MOST_WINDOW, flow.window + gain * landed)
    if flow.received >= flow.size - 1 and flow.end_s == math.inf:
        flow.completed, flow.end_s = 1, now + rtt_s / 2


@njit(cache=True, inline="always")
def stalled_s(before_s: float, silent_s: float) -> float:
    """A flow's time in stalls, once a silence has ended."""
    return before_s + silent_s if silent_s > STALL_S else before_s


@njit(cache=True)
def _share(
    flows: Any, ways: Ints, held: Floats, stages: Any, queues: Any, busy: Ints, used: Ints
) -> None:
    """Find what share of each queue leaves in this tick. The most urgent is served first."""
    ranks = queues.shape[1]
    for index in used:
        for rank in range(ranks):
            queues[index, rank].leaves = 1.0
    for sweep in range(_MOST_SWEEPS):
        for index in used:
            for rank in range(ranks):
                queues[index, rank].bytes = queues[index, rank].packets = 0.0
        for row in busy:
            flow = flows[row]
            going = flow.offer
            for at in range(flow.stages):
                queue = queues[ways[row, at], flow.rank]
                going = going * (1 - stages[ways[row, at]].loss) + held[row, at]
                queue.bytes += going
                queue.packets += going / flow.packet
                going *= queue.leaves
        change = 0.0
        for index in used:
            left, turns = stages[index].tokens, stages[index].turns
            if turns:
                left = _even_share(left, queues[index])
            for rank in range(ranks):
                queue = queues[index, rank]
                leaves = left / queue.bytes if queue.bytes > left else 1.0
                left = left if turns else max(0.0, left - queue.bytes)
                change = max(change, abs(leaves - queue.leaves))
                # Going only part of the way stops bottlenecks that feed each other from swinging.
                queue.leaves = leaves if sweep < 4 else min(leaves, (leaves + queue.leaves) / 2)
        if change < 1e-4:
            break
    for index in used:
        stage, queued, budget = stages[index], 0.0, stages[index].tokens
        for rank in range(ranks):
            queue = queues[index, rank]
            waiting = queue.packets * (1 - queue.leaves)
            queue.stays = stage.room / waiting if waiting > stage.room else 1.0
            queued += waiting * queue.stays
            # A queue drains at the rate that more urgent ones leave to it.
            left = queue.bytes * queue.leaves if stage.turns else stage.tokens
            rate = stage.rate * max(left / budget, _LEAST_SHARE)
            queue.wait_s = queue.bytes * (1 - queue.leaves) * queue.stays / rate
            stage.tokens = max(0.0, stage.tokens - queue.bytes * queue.leaves)
        stage.most_queued = max(stage.most_queued, queued)


@njit(cache=True)
def _even_share(budget: float, queues: Any) -> float:
    """The most that a queue may send, when each gets the same or all that it wants."""
    for served, wanted in enumerate(np.sort(queues["bytes"])):
        if wanted * (len(queues) - served) > budget:
            return budget / (len(queues) - served)
        budget -= wanted
    return math.inf


@njit(cache=True, inline="always")
def _carry(
    flow: Any, way: Ints, held: Floats, stages: Any, queues: Any, sample: Floats
) -> tuple[float, float]:
    """Move one flow's bytes. Returns those that reached the end of its way, and those lost."""
    going, lost = flow.offer, 0.0
    flow.offer = flow.held = 0.0
    for at in range(flow.stages):
        stage, queue = stages[way[at]], queues[way[at], flow.rank]
        if way[at] < len(sample):
            sample[way[at]] += going
        stage.offered += going
        stage.packets += going / flow.packet
        spoilt = going * stage.loss
        there = going - spoilt + held[at]
        going = there * queue.leaves
        if at == 0:
            flow.entered += going
        stays = (there - going) * queue.stays
        held[at] = stays if stays > _CRUMB else 0.0
        refused = there - going - stays
        stage.passed += going
        stage.dropped += spoilt + refused
        stage.queue_drops += refused / flow.packet
        stage.loss_drops += spoilt / flow.packet
        flow.held += held[at]
        lost += spoilt + refused
    return going, lost
