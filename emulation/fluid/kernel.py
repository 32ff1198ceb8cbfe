"""The compiled step: flows offer bytes, and each server on their path passes, holds or drops them.

As in queueing theory, a server is whatever packets may wait for or be refused by: a slice's radio
queue, which goes by its meter; one direction of a link; or a chain's function. Sizes are bytes on
the wire.
"""

import math
from typing import Any, NamedTuple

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
#: What a server passes depends on the servers before it. Each sweep settles one more bottleneck.
_MOST_SWEEPS = 12
#: Fewer bytes than this are nothing.
_CRUMB = 1e-3
#: A starved queue is taken to get this share of its link, so that its wait is finite.
_LEAST_SHARE = 1e-3
_FRAME_BYTES = 1514


FLOW = np.dtype(
    [
        ("live", "i8"),  # 0 for a row that is free
        ("kind", "i8"),
        ("partner", "i8"),  # a TCP flow's row of acknowledgements
        ("rank", "i8"),  # its queue at each link or function; 0 is the most urgent
        ("source_terminal", "i8"),  # its queues at the two radios
        ("destination_terminal", "i8"),
        ("sink", "i8"),  # its place in `delivered`
        ("servers", "i8"),  # how many its path has
        ("arrives", "i8"),  # 0 if its path ends short of its destination
        ("slow_start", "i8"),
        ("completed", "i8"),
        ("start_s", "f8"),
        ("stop_s", "f8"),
        ("end_s", "f8"),  # when its last byte left or arrived
        ("rate", "f8"),
        ("size", "f8"),
        ("packet", "f8"),
        ("payload", "f8"),  # the share of a packet that is not headers
        ("offer", "f8"),  # what it sends in this tick
        ("sent", "f8"),
        ("entered", "f8"),  # what has passed its uplink meter
        ("held", "f8"),  # what waits in queues
        ("received", "f8"),
        ("sampled", "f8"),  # `received` at the last sample
        ("lost", "f8"),  # lost bytes that TCP has yet to react to
        ("resent", "f8"),  # segments, since the last sample
        ("window", "f8"),
        ("rtt_s", "f8"),
        ("calm_s", "f8"),  # until when TCP ignores further losses
        ("segments", "f8"),
        ("lost_segments", "f8"),
        ("silent_s", "f8"),  # since TCP last got anything through
        ("stalled_s", "f8"),
    ]
)
SERVER = np.dtype(
    [
        ("tick", "i8"),  # whether a flow uses it in this tick
        ("turns", "i8"),  # whether its queues share it evenly, and not by urgency
        ("queues", "i8"),
        ("rate", "f8"),
        ("burst", "f8"),  # a radio's
        ("buffer", "f8"),  # the bytes that a radio's queues hold together
        ("tokens", "f8"),
        ("filled_s", "f8"),
        ("room", "f8"),  # packets that each of another server's queues holds
        ("loss", "f8"),
        ("delay_s", "f8"),  # on average
        ("fixed_s", "f8"),  # as in `Conditions`, like the next
        ("access", "i8"),
        # The rest are counters. Drops are in packets, and `waited` in byte-seconds.
        *((name, "f8") for name in ("offered", "packets", "passed", "dropped", "waited")),
        *((name, "f8") for name in ("queue_drops", "loss_drops", "most_queued")),
    ]
)
#: One priority or terminal at one server, in one tick.
QUEUE = np.dtype(
    [
        *((name, "f8") for name in ("bytes", "packets", "wait_s")),
        ("leaves", "f8"),  # the share of its bytes that does
        ("stays", "f8"),  # the share of the rest that has room
        ("holds_tcp", "f8"),
        ("offered", "f8"),  # counters, which the prober reads and zeroes
        ("refused", "f8"),
    ]
)


class State(NamedTuple):
    flows: Any
    #: For each flow: its servers, and its bytes that wait at each.
    paths: Ints
    held: Floats
    servers: Any
    queues: Any


class MeterSamples(NamedTuple):
    """A ring with a place for each sample of a window."""

    seconds: Floats
    #: (samples, meters, terminals). The meters are the first servers.
    offered_bytes: Floats
    #: For how long TCP had data waiting.
    held_back_s: Floats


class Counters(NamedTuple):
    sample_s: float
    samples: MeterSamples
    #: Payload that has arrived, by slice and station.
    delivered: Floats


@njit(cache=True)
def advance(state: State, counters: Counters, start_s: float, end_s: float) -> float:
    """Returns the packets that met a dead end."""
    flows, paths, held, servers, queues = state
    sample_s, samples, delivered = counters
    ticks = max(1, math.ceil((end_s - start_s) / min(TICK_S, sample_s / 2) - 1e-6))
    tick_s, stranded = (end_s - start_s) / ticks, 0.0
    busy, used = np.empty(len(flows), np.int64), np.empty(len(servers), np.int64)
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
                rtt_s = _delay_s(flow, paths[row], servers, queues)
                rtt_s += _delay_s(flows[flow.partner], paths[flow.partner], servers, queues)
                _send_segments(flow, flows[flow.partner].arrives, max(rtt_s, 1e-3), now, tick_s)
            if flow.offer > 0 or flow.held > 0:
                busy[count], count = row, count + 1
                for at in range(flow.servers):
                    server = servers[paths[row, at]]
                    if not server.tick:
                        server.tick, used[touched], touched = 1, paths[row, at], touched + 1
                        saved = server.tokens + server.rate * (now - server.filled_s)
                        server.tokens = min(server.burst, saved) + server.rate * tick_s
        _share(state, busy[:count], used[:touched])
        sample = int((now + tick_s / 2) / sample_s) % len(samples.seconds)
        samples.seconds[sample] += tick_s
        metered = samples.offered_bytes[sample]
        for row in busy[:count]:
            flow = flows[row]
            landed, lost = _carry(flow, paths[row], held[row], servers, queues, metered)
            if not flow.arrives:
                stranded, landed, lost = stranded + landed / flow.packet, 0.0, lost + landed
            flow.received += landed
            delivered[flow.sink] += landed * flow.payload
            if flow.kind == TCP:
                _acknowledge(flow, flows[flow.partner], landed, lost, now + tick_s)
        for index in used[:touched]:
            server = servers[index]
            server.tick, server.filled_s = 0, now + tick_s
            for terminal in range(server.queues if index < len(metered) else 0):
                queue = queues[index, terminal]
                samples.held_back_s[sample, index, terminal] += tick_s * queue.holds_tcp
                server.waited += tick_s * queue.bytes * (1 - queue.leaves) * queue.stays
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
def _queue_of(flow: Any, at: int) -> int:
    """Which queue a flow has at a server of its path."""
    if at == 0:
        return flow.source_terminal
    return flow.destination_terminal if flow.arrives and at == flow.servers - 1 else flow.rank


@njit(cache=True, inline="always")
def _delay_s(flow: Any, path: Ints, servers: Any, queues: Any) -> float:
    delay_s = 0.0
    for at in range(flow.servers):
        delay_s += servers[path[at]].delay_s + queues[path[at], _queue_of(flow, at)].wait_s
    return delay_s


@njit(cache=True, inline="always")
def _send_segments(flow: Any, answered: int, rtt_s: float, now: float, tick_s: float) -> None:
    """A window in each round trip, after one for the handshake."""
    if flow.end_s < math.inf:
        return
    flow.rtt_s = rtt_s
    if flow.start_s <= now < flow.stop_s:
        flow.silent_s += tick_s
    if flow.received >= flow.size - 1:  # Its last bytes arrived as its path changed.
        flow.completed, flow.end_s = 1, now
    elif now >= flow.stop_s:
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
def _share(state: State, busy: Ints, used: Ints) -> None:
    """Find what share of each queue leaves in this tick. The most urgent is served first."""
    flows, paths, held, servers, queues = state
    for index in used:
        for rank in range(servers[index].queues):
            queues[index, rank].leaves, queues[index, rank].holds_tcp = 1.0, 0.0
    for sweep in range(_MOST_SWEEPS):
        for index in used:
            for rank in range(servers[index].queues):
                queues[index, rank].bytes = queues[index, rank].packets = 0.0
        for row in busy:
            flow = flows[row]
            going = flow.offer
            for at in range(flow.servers):
                queue = queues[paths[row, at], _queue_of(flow, at)]
                going = going * (1 - servers[paths[row, at]].loss) + held[row, at]
                queue.bytes += going
                queue.packets += going / flow.packet
                going *= queue.leaves
        change = 0.0
        for index in used:
            left, turns, count = servers[index].tokens, servers[index].turns, servers[index].queues
            if turns:
                left = _even_share(left, queues[index, :count]["bytes"])
            for rank in range(count):
                queue = queues[index, rank]
                leaves = left / queue.bytes if queue.bytes > left else 1.0
                left = left if turns else max(0.0, left - queue.bytes)
                change = max(change, abs(leaves - queue.leaves))
                # Going only part of the way stops bottlenecks that feed each other from swinging.
                queue.leaves = leaves if sweep < 4 else min(leaves, (leaves + queue.leaves) / 2)
        if change < 1e-4:
            break
    for index in used:
        server, queued, budget = servers[index], 0.0, servers[index].tokens
        most_bytes = _radio_room(server, queues[index]) if server.buffer else math.inf
        for rank in range(server.queues):
            queue = queues[index, rank]
            waiting, waiting_bytes = (
                queue.packets * (1 - queue.leaves),
                queue.bytes * (1 - queue.leaves),
            )
            queue.stays = server.room / waiting if waiting > server.room else 1.0
            if waiting_bytes > most_bytes:
                queue.stays = min(queue.stays, most_bytes / waiting_bytes)
            queued += waiting * queue.stays
            # A queue drains at the rate that more urgent ones leave to it.
            left = queue.bytes * queue.leaves if server.turns else server.tokens
            rate = server.rate * max(left / budget, _LEAST_SHARE)
            queue.wait_s = queue.bytes * (1 - queue.leaves) * queue.stays / rate
            server.tokens = max(0.0, server.tokens - queue.bytes * queue.leaves)
        server.most_queued = max(server.most_queued, queued)


@njit(cache=True)
def _even_share(budget: float, wishes: Floats) -> float:
    """The most that a queue may have, when each gets the same or all that it wants."""
    if wishes.sum() <= budget:
        return math.inf
    for served, wanted in enumerate(np.sort(wishes)):
        if wanted * (len(wishes) - served) > budget:
            return budget / (len(wishes) - served)
        budget -= wanted
    return math.inf


@njit(cache=True, inline="always")
def _radio_room(server: Any, queues: Any) -> float:
    """The bytes that one terminal may have waiting: its share of the buffer, or one frame."""
    own = queues[: server.queues]
    if own["bytes"].sum() <= server.tokens + server.buffer:
        return math.inf
    return max(_even_share(server.buffer, own["bytes"] * (1 - own["leaves"])), _FRAME_BYTES)


@njit(cache=True, inline="always")
def _carry(
    flow: Any, path: Ints, held: Floats, servers: Any, queues: Any, metered: Floats
) -> tuple[float, float]:
    """Move one flow's bytes. Returns those that reached the end of its path, and those lost."""
    going, lost = flow.offer, 0.0
    flow.offer = flow.held = 0.0
    for at in range(flow.servers):
        server, queue = servers[path[at]], queues[path[at], _queue_of(flow, at)]
        if path[at] < len(metered):
            metered[path[at], _queue_of(flow, at)] += going
        queue.offered += going
        server.offered += going
        server.packets += going / flow.packet
        spoilt = going * server.loss
        there = going - spoilt + held[at]
        going = there * queue.leaves
        if at == 0:
            flow.entered += going
        stays = (there - going) * queue.stays
        held[at] = stays if stays > _CRUMB else 0.0
        refused = there - going - stays
        if flow.kind == TCP and held[at]:
            queue.holds_tcp = 1.0
        queue.refused += refused
        server.passed += going
        server.dropped += spoilt + refused
        server.queue_drops += refused / flow.packet
        server.loss_drops += spoilt / flow.packet
        flow.held += held[at]
        lost += spoilt + refused
    return going, lost
