"""What happens to a frame on a link: loss, queueing, sending at a rate, and delay.

Times are nanoseconds, and are those of the emulated world: a frame that a switch or the loop
handled late is treated as having arrived on time, so that errors do not add up along a path.
The last switch of a path has no link behind it to make up time on, so it is given each frame
early, and the frame waits afterwards. No frame reaches a host before its time.
"""

from typing import Any

import numpy as np
from numba import njit

from emulation.links.journeys import cross_link, enter_link, note_drop
from emulation.links.packets import network_offset, probe_number, probe_port, read_key, sign_probe
from emulation.links.tables import BIN_NS, BINS, DOWN, LOSS, QUEUE_FULL, Tables
from skyslice.addresses import PATH_PROBE_PORT
from skyslice.record.overload import MOST_MADE_UP_MS

#: A frame that stayed longer than this in a switch was not simply forwarded, and keeps its delay.
MOST_MADE_UP_NS = int(MOST_MADE_UP_MS * 1e6)
#: Frames that follow each other this closely reach a forwarding switch in batches, to save CPU.
BATCH_NS = 1_000_000


@njit(cache=True, inline="always")
def count_time(histogram: Any, time_ns: int) -> None:
    histogram[min(max(time_ns, 0) // BIN_NS, BINS - 1)] += 1


@njit(cache=True, inline="always")
def release(t: Tables, slot: int) -> None:
    """Return a frame's buffer to the pool."""
    t.free[t.loop[0].free] = slot
    t.loop[0].free += 1


@njit(cache=True, _nrt=False)
def push_event(t: Tables, time_ns: int, what: int) -> None:
    heap, place = t.events, t.loop[0].events
    t.loop[0].events += 1
    while place and heap[(place - 1) // 2, 0] > time_ns:
        parent = (place - 1) // 2
        heap[place, 0], heap[place, 1] = heap[parent, 0], heap[parent, 1]
        place = parent
    heap[place, 0], heap[place, 1] = time_ns, what


@njit(cache=True, _nrt=False)
def pop_event(t: Tables) -> int:
    heap, what = t.events, t.events[0, 1]
    t.loop[0].events -= 1
    last, place = t.loop[0].events, 0
    while 2 * place + 1 < last:
        child = 2 * place + 1
        if child + 1 < last and heap[child + 1, 0] < heap[child, 0]:
            child += 1
        if heap[child, 0] >= heap[last, 0]:
            break
        heap[place, 0], heap[place, 1] = heap[child, 0], heap[child, 1]
        place = child
    heap[place, 0], heap[place, 1] = heap[last, 0], heap[last, 1]
    return what


@njit(cache=True, _nrt=False)
def _set_time(t: Tables, slot: int, now_ns: int) -> None:
    """Work out when a frame would have come out of its switch, had the switch taken no time."""
    frame = t.frames[slot]
    port = t.ports[frame.port]
    # One that a rule has rewritten is not known again, and may be any that went in early.
    frame.due_ns = max(now_ns, t.promised_ns[port.node]) if port.forwards else now_ns
    frame.early_port = -1
    handed = t.handed[(frame.key + port.node) % len(t.handed)]
    if port.forwards and handed.key == frame.key:
        handed.key = 0
        count_time(t.transit, now_ns - handed.due_ns)
        frame.due_ns = handed.due_ns if now_ns - handed.due_ns < MOST_MADE_UP_NS else now_ns
        if port.is_cable and now_ns < handed.due_ns:
            frame.early_port, frame.early_peer = handed.port, handed.peer


@njit(cache=True, _nrt=False)
def arrive(t: Tables, slot: int, now_ns: int) -> None:
    """A frame, whose size and port are set, enters its link."""
    frame = t.frames[slot]
    port, data = t.ports[frame.port], t.data[slot]
    offset = network_offset(data, frame.size)
    frame.key = read_key(data, offset, frame.size)
    _set_time(t, slot, now_ns)
    # Waiting behind a frame that was due later, but came out of its switch first, is not queueing.
    frame.entered_ns = port.last_entered_ns = max(frame.due_ns, port.last_entered_ns)
    queue = t.queues[frame.port, t.classes[data[offset + 17]]]
    probe = probe_port(data, offset, frame.size)
    frame.journey = -1
    if probe:
        enter_link(t, slot, probe_number(data, offset), now_ns)
    if port.peer < 0:
        port.dropped_down += 1
        note_drop(t, slot, DOWN)
    elif port.loss > 0 and np.random.random() < port.loss:  # noqa: NPY002
        port.dropped_loss += 1
        note_drop(t, slot, LOSS)
    elif queue.length >= port.queue_packets or (
        # A path probe is outside the radio's pool here, as it is at the meters.
        0 < port.turn_packets <= queue.length and probe != PATH_PROBE_PORT
    ):
        port.dropped_queue += 1
        note_drop(t, slot, QUEUE_FULL)
    else:
        if probe and not port.is_cable:
            sign_probe(data, offset, frame.size, port.node)
        if not port.queued and port.free_ns <= now_ns:
            _send(t, slot)
            return
        if queue.length:
            t.frames[queue.tail].next = slot
        else:
            queue.head = slot
        queue.tail = slot
        queue.length += 1
        port.queued += 1
        port.most_queued = max(port.most_queued, port.queued)
        if port.queued == 1:
            push_event(t, port.free_ns, -1 - frame.port)
        return
    release(t, slot)


@njit(cache=True, _nrt=False)
def serve(t: Tables, index: int) -> None:
    """A port has finished a frame, and takes the next: the most urgent, or whose turn it is."""
    port, ranks = t.ports[index], t.queues.shape[1]
    rank = port.turn if port.turn_packets else 0
    while not t.queues[index, rank].length:
        rank = (rank + 1) % ranks
    port.turn = (rank + 1) % ranks
    queue = t.queues[index, rank]
    slot = queue.head
    queue.head = t.frames[slot].next
    queue.length -= 1
    port.queued -= 1
    if port.peer < 0:
        port.dropped_down += 1
        note_drop(t, slot, DOWN)
        release(t, slot)
    else:
        _send(t, slot)
    if port.queued:
        push_event(t, port.free_ns, -1 - index)


@njit(cache=True, _nrt=False)
def _send(t: Tables, slot: int) -> None:
    frame = t.frames[slot]
    port = t.ports[frame.port]
    start_ns, bits, delay_s = max(frame.due_ns, port.free_ns), 8.0 * frame.size, port.delay_s
    bins = port.trace_bins  # Read once: Python may change it at any moment.
    while bins:
        step, within_ns = divmod(start_ns - port.trace_origin_ns, port.trace_bin_ns)
        row = port.trace_first + min(step % bins, len(t.traces) - 1 - port.trace_first)
        rate_bps, left_ns = t.traces[row, 0], port.trace_bin_ns - within_ns
        if rate_bps * left_ns / 1e9 >= bits:
            port.free_ns = start_ns + int(bits / rate_bps * 1e9)
            delay_s = delay_s if np.isnan(t.traces[row, 1]) else t.traces[row, 1]
            break
        bits -= rate_bps * left_ns / 1e9
        start_ns += left_ns
    else:
        port.free_ns = start_ns + int(bits / port.rate_bps * 1e9)
    if port.jitter_s > 0:
        delay_s += port.jitter_s * np.random.random()  # noqa: NPY002
    # Neither jitter nor a falling delay lets a frame overtake another.
    frame.due_ns = max(port.free_ns + int(delay_s * 1e9), port.last_due_ns)
    frame.peer = port.peer
    release_ns = max(frame.due_ns - t.ports[frame.peer].lead_ns, port.free_ns)
    if t.ports[frame.peer].forwards and frame.due_ns - port.last_due_ns < BATCH_NS:
        release_ns += -release_ns % BATCH_NS
    port.last_due_ns = frame.due_ns
    port.last_release_ns = max(release_ns, port.last_release_ns + 1)
    push_event(t, port.last_release_ns, slot)


@njit(cache=True, _nrt=False)
def next_delivery(t: Tables, now_ns: int) -> int:
    """Run events up to `now_ns` until one delivers a frame, and return its slot, or else −1."""
    while t.loop[0].events and t.events[0, 0] <= now_ns:
        time_ns = t.events[0, 0]
        slot = pop_event(t)
        if slot < 0:
            serve(t, -1 - slot)
            continue
        frame = t.frames[slot]
        port, peer = t.ports[frame.port], t.ports[frame.peer]
        was_cut = frame.early_port >= 0 and t.ports[frame.early_port].peer != frame.early_peer
        if port.peer != frame.peer or was_cut:
            port.dropped_down += 1
            note_drop(t, slot, DOWN)
            release(t, slot)
            continue
        port.packets += 1
        port.bytes += frame.size
        count_time(t.lateness, now_ns - max(time_ns, frame.due_ns))
        cross_link(t, slot, now_ns)
        if peer.forwards:
            handed = t.handed[(frame.key + peer.node) % len(t.handed)]
            handed.key, handed.due_ns = frame.key, frame.due_ns
            handed.port, handed.peer = frame.port, frame.peer
            t.promised_ns[peer.node] = max(t.promised_ns[peer.node], frame.due_ns)
        return slot
    return -1
