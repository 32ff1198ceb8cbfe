"""Takes a frame through a switch inside the link loop, at the time that it is due there.

First the frame's whole way through the tables is found, which changes nothing. Only if all of it
is exact is the frame counted, metered and edited. Otherwise Open vSwitch gets it untouched.

The steps are inlined because a call copies the tuples of arrays, which adds half to a hop's time.
"""

from typing import Any

from numba import njit

from emulation.live.links import expiry, packets
from emulation.live.links.events import release
from emulation.live.links.packets import IPV4, IPV6, LABEL_BYTES, LABEL_TTL, MPLS
from emulation.live.links.physics import enqueue, hand_over, next_delivery
from emulation.live.links.tables import LONGEST_FRAME, Offload, Tables
from emulation.live.offload import headers
from emulation.live.offload.entries import NONE, Datapath, Field
from emulation.live.offload.lookup import AMBIGUOUS, find_rule
from skyslice.arrays import Ints

_NOT_EXACT = -2


@njit(cache=True, _nrt=False, forceinline=True)
def next_to_send(tables: Tables, datapath: Datapath, now_ns: int) -> int:
    """Run events up to `now_ns` until a frame must leave the loop. Returns its slot, or −1."""
    while True:
        slot = next_delivery(tables, now_ns)
        if slot < 0:
            return -1
        frame = tables.frames[slot]
        arrival = tables.ports[frame.peer]
        if not expiry.turns_back(tables, slot):
            is_offloaded = arrival.offload != Offload.NOTHING.value
            if not (is_offloaded and _forward(tables, datapath, slot, now_ns)):
                tables.loop[0].switched_hops += arrival.forwards
                hand_over(tables, slot)
                return slot
            tables.loop[0].offloaded_hops += 1
        if frame.port == NONE:
            release(tables, slot)
        else:
            enqueue(tables, slot, min(now_ns, frame.due_ns))


@njit(cache=True, _nrt=False, forceinline=True)
def _forward(tables: Tables, datapath: Datapath, slot: int, now_ns: int) -> bool:
    """Gives the frame its next port, or NONE. Returns False if it is left to Open vSwitch."""
    frame = tables.frames[slot]
    steps = _walk_tables(tables, datapath, slot)
    if steps == _NOT_EXACT:
        return False
    last_rule = datapath.matched[steps - 1]
    lowers_ttl = last_rule != NONE and datapath.entries[last_rule].lowers_ttl
    if lowers_ttl and tables.data[slot, LABEL_TTL] <= 1:
        return False
    actions = NONE if last_rule == NONE else _choose_actions(tables, datapath, last_rule)
    if actions == _NOT_EXACT:
        return False
    if actions != NONE and not _can_edit(datapath.entries[actions], datapath.fields, frame.size):
        return False

    datapath.port_counts[frame.peer].rx_packets += 1
    datapath.port_counts[frame.peer].rx_bytes += frame.size
    has_passed = _count_and_meter(datapath, tables.ports[frame.peer].node, steps, frame)
    if last_rule != NONE and actions not in (NONE, last_rule):
        _count(datapath, datapath.entries[last_rule].group, frame.size)
        _count(datapath, actions, frame.size)
    if has_passed and actions != NONE and _may_leave(tables, datapath, last_rule, actions, frame):
        if lowers_ttl:
            tables.data[slot, LABEL_TTL] -= 1
        _output(tables, datapath, slot, datapath.entries[actions], now_ns)
    else:
        frame.port = NONE
    return True


@njit(cache=True, _nrt=False, forceinline=True)
def _walk_tables(tables: Tables, datapath: Datapath, slot: int) -> int:
    """Fill `datapath.matched` with the rule of each table that is visited, and say how many."""
    frame, data, fields = tables.frames[slot], tables.data[slot], datapath.fields
    arrival = tables.ports[frame.peer]
    if not headers.read_fields(data, frame.size, fields):
        return _NOT_EXACT
    fields[Field.IN_PORT.value] = arrival.number
    table = steps = 0
    while table != NONE:
        datapath.matched[steps] = found = find_rule(datapath, arrival.node, table, frame.due_ns)
        steps += 1
        if found == AMBIGUOUS:
            return _NOT_EXACT
        if found == NONE:
            break
        rule = datapath.entries[found]
        # A meter has one bucket. If any of its frames may reach Open vSwitch, all of them must.
        if not rule.is_exact or (rule.meter != NONE and arrival.offload != Offload.ALL.value):
            return _NOT_EXACT
        if rule.hash_values:
            if fields[Field.ETH_TYPE.value] not in (IPV4, IPV6):
                return _NOT_EXACT
            fields[Field.REGISTER.value] = headers.flow_hash(data, fields) % rule.hash_values
        table = rule.next_table
    return steps


@njit(cache=True, _nrt=False, forceinline=True)
def _choose_actions(tables: Tables, datapath: Datapath, rule: int) -> int:
    """The rule itself, or its group's first bucket whose port has carrier, or NONE."""
    group = datapath.entries[rule].group
    if group == NONE:
        return rule
    if not datapath.entries[group].is_exact:
        return _NOT_EXACT
    bucket = datapath.entries[group].next_bucket
    while bucket != NONE and tables.ports[datapath.entries[bucket].watched_port].peer < 0:
        bucket = datapath.entries[bucket].next_bucket
    return bucket


@njit(cache=True, _nrt=False, forceinline=True)
def _can_edit(actions: Any, fields: Ints, size: int) -> bool:
    is_labelled = fields[Field.ETH_TYPE.value] == MPLS
    if actions.pops_to:
        is_last = fields[Field.IS_LAST_LABEL.value]
        return is_labelled and (
            actions.pops_to in (IPV4, IPV6) if is_last else actions.pops_to == MPLS
        )
    if actions.pushes:
        has_room = size + LABEL_BYTES <= LONGEST_FRAME
        return has_room and fields[Field.ETH_TYPE.value] in (IPV4, IPV6, MPLS)
    return is_labelled or actions.label == NONE


@njit(cache=True, inline="always")
def _count(datapath: Datapath, slot: int, size: int) -> None:
    datapath.counts[slot].packets += 1
    datapath.counts[slot].bytes += size


@njit(cache=True, _nrt=False, forceinline=True)
def _count_and_meter(datapath: Datapath, node: int, steps: int, frame: Any) -> bool:
    """Whether every meter lets it pass. As in Open vSwitch, later rules count it even if not."""
    table, has_passed = 0, True
    for found in datapath.matched[:steps]:
        datapath.table_counts[node, table].lookups += 1
        if found != NONE:
            rule = datapath.entries[found]
            datapath.table_counts[node, table].matches += 1
            _count(datapath, found, frame.size)
            if has_passed and rule.meter != NONE:
                has_passed = _take_tokens(datapath, rule.meter, frame)
            table = rule.next_table
    return has_passed


@njit(cache=True, _nrt=False, forceinline=True)
def _take_tokens(datapath: Datapath, slot: int, frame: Any) -> bool:
    """A token bucket that is filled at each whole millisecond, like Open vSwitch's."""
    meter, now_ms = datapath.entries[slot], frame.due_ns // 1_000_000
    _count(datapath, slot, frame.size)
    if now_ms > meter.filled_ms:
        filling_ms = min(now_ms - meter.filled_ms, meter.burst_bits // meter.rate_kbps + 1)
        meter.tokens_bits = min(meter.tokens_bits + filling_ms * meter.rate_kbps, meter.burst_bits)
        meter.filled_ms = now_ms
    if meter.tokens_bits < 8 * frame.size:
        _count(datapath, meter.band, frame.size)
        return False
    meter.tokens_bits -= 8 * frame.size
    return True


@njit(cache=True, _nrt=False, forceinline=True)
def _may_leave(tables: Tables, datapath: Datapath, rule: int, actions: int, frame: Any) -> bool:
    """A switch sends nothing back by the port that it came by, or out of one without carrier."""
    port = datapath.entries[actions].port
    forgets = datapath.entries[rule].forgets_in_port or datapath.entries[actions].forgets_in_port
    if port == NONE or (port == frame.peer and not forgets):
        return False
    datapath.port_counts[port].tx_dropped += tables.ports[port].peer < 0
    return tables.ports[port].peer >= 0


@njit(cache=True, _nrt=False, forceinline=True)
def _output(tables: Tables, datapath: Datapath, slot: int, actions: Any, now_ns: int) -> None:
    frame, data = tables.frames[slot], tables.data[slot]
    if actions.pops_to:
        headers.pop_label(data, frame.size, actions.pops_to)
        frame.size -= LABEL_BYTES
    if actions.pushes:
        headers.push_label(data, frame.size)
        frame.size += LABEL_BYTES
    if actions.label != NONE:
        headers.set_label(data, actions.label)
    if actions.destination_mac != NONE:
        packets.write(data, 0, 6, actions.destination_mac)
    datapath.port_counts[actions.port].tx_packets += 1
    datapath.port_counts[actions.port].tx_bytes += frame.size
    is_early = tables.ports[actions.port].is_cable and now_ns < frame.due_ns
    frame.early_port, frame.early_peer = (frame.port if is_early else -1), frame.peer
    frame.port = actions.port
