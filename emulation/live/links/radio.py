"""The stations' radio schedulers, in the link loop. `emulation.radio` has their rules.

A frame meets its queue just before its station's switch: on the way in from a host, or from a
satellite. The meter in the switch has the same rate, so it passes all that the queue lets out.
Terminals share a queue by start-time fair queueing.
"""

from typing import Any

from numba import njit

from emulation.live.links import packets
from emulation.live.links.events import push_event, release
from emulation.live.links.journeys import leave_radio, note_drop
from emulation.live.links.packets import ETHERNET_BYTES, two_bytes
from emulation.live.links.tables import QUEUE_FULL, Tables
from emulation.radio import CREDIT_BYTES, LEAST_BUFFER_BYTES, MOST_FRAMES, SLOT_S
from skyslice.addresses import PATH_PROBE_PORT, ROUTED_STATION_MASK

#: A slow queue looks at its rate again after this long, in case it has been granted more.
_LONGEST_WAIT_NS = 5_000_000


@njit(cache=True, _nrt=False, forceinline=True)
def takes(tables: Tables, slot: int) -> bool:
    """A frame has reached the end of its link. Returns whether a queue has kept or dropped it."""
    frame, data, settings = tables.frames[slot], tables.data[slot], tables.radio_settings[0]
    arrival = tables.ports[frame.peer]
    if max(arrival.radio, arrival.host_radio) < 0 or not packets.is_plain_ip(data, frame.size):
        return False
    destination_at = packets.destination_at(data, ETHERNET_BYTES)
    destination = two_bytes(data, destination_at + 2)
    if arrival.host_radio >= 0:
        own_port = _terminal(tables, arrival.host_radio, destination).own_port
        if own_port >= 0 and not packets.is_scenario_traffic(data):
            frame.peer = own_port
        return False
    if arrival.is_cable:
        index, address = arrival.radio, two_bytes(data, packets.source_at(data, ETHERNET_BYTES) + 2)
    else:
        slice_index = data[destination_at + 1] - 1
        is_here = destination & settings.station_mask == tables.radios[arrival.radio].station_bits
        if not (is_here and 0 <= slice_index < settings.slices):
            return False
        index, address = arrival.radio + slice_index, destination
    if packets.probe_port(data, ETHERNET_BYTES, frame.size) == PATH_PROBE_PORT:
        return False
    return _admit(tables, index, _terminal(tables, index, address), slot)


@njit(cache=True, _nrt=False, forceinline=True)
def serve(tables: Tables, index: int, time_ns: int, now_ns: int) -> int:
    """A queue may be free to send. Returns the slot of the frame that leaves it, or −1."""
    radio, slot = tables.radios[index], -1
    if _is_free(radio, time_ns):
        terminal = tables.terminals[_next_terminal(tables, radio)]
        slot = terminal.head
        frame = tables.frames[slot]
        terminal.head = frame.next
        terminal.queued_bytes -= frame.size
        radio.backlogged -= terminal.queued_bytes == 0
        radio.queued_packets -= 1
        radio.queued_bytes -= frame.size
        waited_ns = max(time_ns - frame.due_ns, 0)
        frame.due_ns += waited_ns
        radio.waited_ns += waited_ns
        leave_radio(tables, slot, waited_ns, now_ns)
        _charge(radio, terminal, frame.size)
    if radio.queued_packets:
        _wake_when_free(tables, index)
    return slot


@njit(cache=True, _nrt=False, forceinline=True)
def _terminal(tables: Tables, index: int, address_end: int) -> Any:
    radio, mask = tables.radios[index], tables.radio_settings[0].station_mask
    is_routed = mask == ROUTED_STATION_MASK
    number = max(address_end % 256 - 1, 0) if is_routed else address_end // (mask + 1)
    return tables.terminals[radio.first_terminal + min(number, radio.terminals - 1)]


@njit(cache=True, _nrt=False, forceinline=True)
def _admit(tables: Tables, index: int, terminal: Any, slot: int) -> bool:
    radio, frame = tables.radios[index], tables.frames[slot]
    radio.offered_packets += 1
    radio.offered_bytes += frame.size
    terminal.offered_bytes += frame.size
    if not terminal.queued_bytes:
        terminal.turn = max(terminal.turn, radio.turn)
    if not radio.queued_packets and _is_free(radio, frame.due_ns):
        _charge(radio, terminal, frame.size)
        return False
    if _is_full(radio, terminal, frame.size, tables.radio_settings[0].buffer_s):
        radio.dropped_packets += 1
        radio.dropped_bytes += frame.size
        note_drop(tables, slot, QUEUE_FULL)
        release(tables, slot)
        return True
    if terminal.queued_bytes:
        tables.frames[terminal.tail].next = slot
    else:
        terminal.head, terminal.waiting_since_ns = slot, frame.due_ns
        radio.backlogged += 1
    if packets.is_tcp_data(tables.data[slot], frame.size):
        terminal.tcp_data_ns = frame.due_ns
    terminal.tail = slot
    terminal.queued_bytes += frame.size
    radio.queued_bytes += frame.size
    radio.queued_packets += 1
    if radio.queued_packets == 1:
        _wake_when_free(tables, index)
    return True


@njit(cache=True, _nrt=False, forceinline=True)
def _is_full(radio: Any, terminal: Any, size: int, buffer_s: float) -> bool:
    """In a full buffer, a terminal still has room for its even share, and for one frame."""
    if not terminal.queued_bytes:
        return False
    room = max(radio.rate_bps / 8 * buffer_s, LEAST_BUFFER_BYTES)
    if radio.queued_packets >= MOST_FRAMES:
        room = min(room, radio.queued_bytes)
    is_over_share = (terminal.queued_bytes + size) * radio.backlogged > room
    return radio.queued_bytes + size > room and is_over_share


@njit(cache=True, _nrt=False, forceinline=True)
def _is_free(radio: Any, time_ns: int) -> bool:
    rate = radio.rate_bps / 8  # Read once: Python may change it at any moment.
    if time_ns > radio.filled_ns:
        earned = rate * (time_ns - radio.filled_ns) / 1e9
        radio.tokens = min(radio.tokens + earned, max(CREDIT_BYTES, rate * SLOT_S))
        radio.filled_ns = time_ns
    if not rate:
        radio.tokens = 0
    return radio.tokens >= 0


@njit(cache=True, _nrt=False, forceinline=True)
def _charge(radio: Any, terminal: Any, size: int) -> None:
    radio.turn = terminal.turn
    terminal.turn += size
    radio.tokens -= size
    radio.sent_packets += 1
    radio.sent_bytes += size


@njit(cache=True, _nrt=False, forceinline=True)
def _next_terminal(tables: Tables, radio: Any) -> int:
    terminals, best = tables.terminals, -1
    for index in range(radio.first_terminal, radio.first_terminal + radio.terminals):
        is_waiting = terminals[index].queued_bytes > 0
        if is_waiting and (best < 0 or terminals[index].turn < terminals[best].turn):
            best = index
    return best


@njit(cache=True, _nrt=False, forceinline=True)
def _wake_when_free(tables: Tables, index: int) -> None:
    radio = tables.radios[index]
    rate_bps = radio.rate_bps
    wait_ns = min(max(-8e9 * radio.tokens / rate_bps, 0), _LONGEST_WAIT_NS) if rate_bps else 0
    push_event(tables, radio.filled_ns + int(wait_ns) + 1, -1 - len(tables.ports) - index)
