"""What happens to a frame on a link: loss, queueing, sending at a rate, and delay.

Times are nanoseconds, and are those of the emulated world: a frame that a switch or the loop
handled late is treated as having arrived on time, so that errors do not add up along a path.
The last switch of a path has no link behind it to make up time on, so it is given each frame
early, and the frame waits afterwards. No frame reaches a host before its time.
"""

from typing import Any

import numpy as np
from numba import njit

from emulation.access import NO_ACCESS, access_delay_s
from emulation.live.links import radio
from emulation.live.links.events import pop_event, push_event, release
from emulation.live.links.journeys import cross_link, enter_link, note_drop
from emulation.live.links.neighbours import find_neighbour
from emulation.live.links.packets import (
    network_offset,
    probe_number,
    probe_port,
    read_key,
    sign_probe,
    slice_byte,
)
from emulation.live.links.tables import BIN_NS, BINS, DOWN, LOSS, QUEUE_FULL, Offload, Tables
from skyslice.addresses import PATH_PROBE_PORT
from skyslice.record.overload import MOST_MADE_UP_MS

#: A frame that stayed longer than this in a switch was not simply forwarded, and keeps its delay.
MOST_MADE_UP_NS = int(MOST_MADE_UP_MS * 1e6)
#: A link that rain leaves less than this is closed. One frame would hold it long after the rain.
CLOSED_BPS = 12_000


@njit(cache=True, inline="always")
def count_time(histogram: Any, time_ns: int) -> None:
    histogram[min(max(time_ns, 0) // BIN_NS, BINS - 1)] += 1


@njit(cache=True, _nrt=False, forceinline=True)
def _set_time(tables: Tables, slot: int, now_ns: int) -> None:
    """Work out when a frame would have come out of its switch, had the switch taken no time."""
    frame = tables.frames[slot]
    port = tables.ports[frame.port]
    # A frame that a rule rewrote cannot be recognised. It may be any that the switch got early,
    # so it waits for the latest of those.
    frame.due_ns = max(now_ns, tables.promised_ns[port.node]) if port.forwards else now_ns
    frame.early_port, frame.is_retracing = -1, False
    handed = tables.handed[(frame.key + port.node) % len(tables.handed)]
    if port.forwards and handed.key == frame.key:
        handed.key = 0
        count_time(tables.transit, now_ns - handed.due_ns)
        frame.due_ns = handed.due_ns if now_ns - handed.due_ns < MOST_MADE_UP_NS else now_ns
        if port.is_cable and now_ns < handed.due_ns:
            frame.early_port, frame.early_peer = handed.port, handed.peer


@njit(cache=True, _nrt=False, forceinline=True)
def arrive(tables: Tables, slot: int, now_ns: int) -> None:
    """A frame, whose size and port are set, has come out of an interface."""
    frame, data = tables.frames[slot], tables.data[slot]
    frame.key = read_key(data, network_offset(data, frame.size), frame.size)
    _set_time(tables, slot, now_ns)
    enqueue(tables, slot, now_ns)


@njit(cache=True, _nrt=False, forceinline=True)
def enqueue(tables: Tables, slot: int, now_ns: int) -> None:
    """A frame enters the link of its port, as of when it is due."""
    frame = tables.frames[slot]
    port, data = tables.ports[frame.port], tables.data[slot]
    offset = network_offset(data, frame.size)
    # A switch may reorder frames. The wait that this causes is the machine's, not the link's.
    frame.entered_ns = port.last_entered_ns = max(frame.due_ns, port.last_entered_ns)
    of_slice = slice_byte(data, offset, frame.size)
    queue = tables.queues[frame.port, tables.classes[of_slice]]
    probe = probe_port(data, offset, frame.size)
    frame.journey = -1
    if probe:
        enter_link(tables, slot, probe_number(data, offset), now_ns)
    if port.peer < 0:
        port.dropped_down += 1
        note_drop(tables, slot, DOWN)
    elif port.loss > 0 and np.random.random() < port.loss:  # noqa: NPY002
        port.dropped_loss += 1
        note_drop(tables, slot, LOSS)
    elif (
        port.most_bps < CLOSED_BPS
        or queue.length >= port.queue_packets
        or (
            # A path probe is outside the radio's pool here, as it is at the meters.
            0 < port.turn_packets <= queue.length and probe != PATH_PROBE_PORT
        )
    ):
        port.dropped_queue += 1
        note_drop(tables, slot, QUEUE_FULL)
    else:
        port.control_bytes += 0 if of_slice else frame.size
        if probe and not port.is_cable:
            sign_probe(data, offset, port.node, tables.ports[port.peer].node)
        if not port.queued and port.free_ns <= now_ns:
            _send(tables, slot)
            return
        if queue.length:
            tables.frames[queue.tail].next = slot
        else:
            queue.head = slot
        queue.tail = slot
        queue.length += 1
        port.queued += 1
        port.most_queued = max(port.most_queued, port.queued)
        if port.queued == 1:
            push_event(tables, port.free_ns, -1 - frame.port)
        return
    release(tables, slot)


@njit(cache=True, _nrt=False, forceinline=True)
def serve(tables: Tables, index: int) -> None:
    """A port has finished a frame, and takes the next: the most urgent, or whose turn it is."""
    port, ranks = tables.ports[index], tables.queues.shape[1]
    rank = port.turn if port.turn_packets else 0
    while not tables.queues[index, rank].length:
        rank = (rank + 1) % ranks
    port.turn = (rank + 1) % ranks
    queue = tables.queues[index, rank]
    slot = queue.head
    queue.head = tables.frames[slot].next
    queue.length -= 1
    port.queued -= 1
    if port.peer < 0:
        port.dropped_down += 1
        note_drop(tables, slot, DOWN)
        release(tables, slot)
    elif port.most_bps < CLOSED_BPS:
        port.dropped_queue += 1
        note_drop(tables, slot, QUEUE_FULL)
        release(tables, slot)
    else:
        _send(tables, slot)
    if port.queued:
        push_event(tables, port.free_ns, -1 - index)


@njit(cache=True, _nrt=False, forceinline=True)
def _send(tables: Tables, slot: int) -> None:
    frame = tables.frames[slot]
    port = tables.ports[frame.port]
    start_ns, bits, delay_s = max(frame.due_ns, port.free_ns), 8.0 * frame.size, port.delay_s
    bins = port.trace_bins  # Read once: Python may change it at any moment.
    while bins:
        step, within_ns = divmod(start_ns - port.trace_origin_ns, port.trace_bin_ns)
        row = port.trace_first + min(step % bins, len(tables.traces) - 1 - port.trace_first)
        rate_bps, left_ns = min(tables.traces[row, 0], port.most_bps), port.trace_bin_ns - within_ns
        if rate_bps * left_ns / 1e9 >= bits:
            port.free_ns = start_ns + int(bits / rate_bps * 1e9)
            delay_s = delay_s if np.isnan(tables.traces[row, 1]) else tables.traces[row, 1]
            break
        bits -= rate_bps * left_ns / 1e9
        start_ns += left_ns
    else:
        port.free_ns = start_ns + int(bits / port.rate_bps * 1e9)
    if port.access != NO_ACCESS:
        delay_s += access_delay_s(
            tables.access, port.access, (port.free_ns - port.trace_origin_ns) / 1e9
        )
    if port.jitter_s > 0:
        delay_s += port.jitter_s * np.random.random()  # noqa: NPY002
    # Neither jitter nor a falling delay lets a frame overtake another.
    frame.due_ns = max(port.free_ns + int(delay_s * 1e9), port.last_due_ns)
    frame.peer = port.peer
    peer, release_ns = tables.ports[frame.peer], frame.due_ns
    if peer.forwards and peer.offload != Offload.ALL.value:
        release_ns = max(frame.due_ns - peer.lead_ns, port.free_ns)
        if frame.due_ns - port.last_due_ns < peer.batch_ns:
            release_ns += -release_ns % peer.batch_ns
    port.last_due_ns = frame.due_ns
    port.last_release_ns = max(release_ns, port.last_release_ns + 1)
    push_event(tables, port.last_release_ns, slot)


@njit(cache=True, _nrt=False, forceinline=True)
def next_delivery(tables: Tables, now_ns: int) -> int:
    """Run events up to `now_ns` until one delivers a frame, and return its slot, or else −1."""
    while tables.loop[0].events and tables.events[0, 0] <= now_ns:
        time_ns = tables.events[0, 0]
        slot = pop_event(tables)
        if slot < -len(tables.ports):
            slot = radio.serve(tables, -1 - slot - len(tables.ports), time_ns, now_ns)
            if slot >= 0:
                return slot
            continue
        if slot < 0:
            serve(tables, -1 - slot)
            continue
        frame = tables.frames[slot]
        port = tables.ports[frame.port]
        was_cut = frame.early_port >= 0 and tables.ports[frame.early_port].peer != frame.early_peer
        if port.peer != frame.peer or was_cut:
            port.dropped_down += 1
            note_drop(tables, slot, DOWN)
            release(tables, slot)
            continue
        port.packets += 1
        port.bytes += frame.size
        count_time(tables.lateness, now_ns - max(time_ns, frame.due_ns))
        cross_link(tables, slot, now_ns)
        find_neighbour(tables, slot)
        if not radio.takes(tables, slot):
            return slot
    return -1


@njit(cache=True, _nrt=False, forceinline=True)
def hand_over(tables: Tables, slot: int) -> None:
    """Remember a frame that goes to a switch, so as to know it when it comes out again."""
    frame = tables.frames[slot]
    peer = tables.ports[frame.peer]
    if peer.forwards:
        handed = tables.handed[(frame.key + peer.node) % len(tables.handed)]
        handed.key, handed.due_ns = frame.key, frame.due_ns
        handed.port, handed.peer = frame.port, frame.peer
        tables.promised_ns[peer.node] = max(tables.promised_ns[peer.node], frame.due_ns)
