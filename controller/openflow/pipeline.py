"""The rules that a network needs: those that never change, and those of each hop and entry."""

import math
from collections.abc import Iterator

import numpy as np

from controller.openflow import shapes
from controller.openflow.encoding import Rule
from controller.openflow.families import FAMILIES
from skyslice.addresses import (
    FUNCTION_PORT,
    NODE_BITS,
    ONBOARD_PORT,
    SLICE_MASK,
    host_ip,
    host_port,
    node_ip,
    slice_bits,
    station_bits,
)
from skyslice.control.desired import BUCKETS, POP, Detour, Entry, Hop, Onboard, Route
from skyslice.geometry.nodes import Node, StationIndex
from skyslice.network import Network
from skyslice.slices import Direction, Pair, SliceIndex

#: Our groups' ids start here.
GROUPS = 0x5C00_0000
#: Base priorities fall with time, and start again from the top in each era.
ERA_S = 30_000

#: Priorities within a table. A rule that another must win over has a lower one.
_MISS, _BELOW_APPS, _LAST_RESORT, _BELOW_ROUTES, _USUAL = 0, 1, 2, 5, 10
_ANY_FROM_HOST, _OWN_FROM_HOST, _PROBE_FROM_HOST, _PROBE_TO_HOST = 20, 30, 40, 20
_POPS = [shapes.pop_label(family) for family in FAMILIES]


def meter_id(direction: Direction, slice_index: SliceIndex) -> int:
    return 1 + len(Direction) * slice_index + direction


def group_id(detour: Detour) -> int:
    return GROUPS + detour.label


def fixed_rules(network: Network) -> Iterator[tuple[Node, Rule]]:
    """The rules that last while the slices stay the same, with their nodes."""
    everywhere = (
        shapes.PASS_USER_TABLE.rule(priority=_BELOW_APPS),
        shapes.PASS_LABELLED.rule(priority=_USUAL),
    )
    yield from ((node, rule) for node in range(network.nodes) for rule in everywhere)
    for station in range(len(network.stations)):
        node = network.roles.station_node(station)
        yield from ((node, rule) for rule in _station_rules(network, station))


def _station_rules(network: Network, station: StationIndex) -> Iterator[Rule]:
    yield from (each.rule(priority=_USUAL) for each in shapes.PASS_ARRIVING)
    yield shapes.PASS_UNCOUNTED.rule(priority=_MISS)
    yield shapes.PASS_UNSPLIT.rule(priority=_MISS)
    yield shapes.DROP_FOR_SATELLITES.rule(priority=_BELOW_ROUTES)
    others = np.flatnonzero(network.talks[station]).tolist()
    for index, settings in enumerate(network.scenario.slices):
        yield from _host_rules(network, station, index)
        for other in others if settings.has_own_routes else ():
            address = host_ip(other, index)
            yield shapes.COUNT_PAIR.rule(priority=_USUAL, address=address)
            if network.is_chained(Pair(index, station, other)):
                yield shapes.DROP_UNROUTED.rule(priority=_BELOW_ROUTES, address=address)


def _host_rules(network: Network, station: StationIndex, index: SliceIndex) -> Iterator[Rule]:
    port, address, mask = (
        host_port(index),
        host_ip(station, index),
        SLICE_MASK | network.station_mask,
    )
    # A PoP has no radio, and so no meters.
    is_metered = station < len(network.cells)
    uplink, downlink = ({"meter": meter_id(way, index)} if is_metered else {} for way in Direction)
    yield shapes.REFUSE_HOST.rule(priority=_ANY_FROM_HOST, port=port)
    for family in FAMILIES:
        for subnet in (slice_bits(index), NODE_BITS):
            admit = shapes.admit(family, subnet, mask, is_metered)
            yield admit.rule(priority=_OWN_FROM_HOST, port=port, source=address, **uplink)
        deliver = shapes.deliver(family, mask, is_metered)
        yield deliver.rule(priority=_USUAL, address=address, own=address, port=port, **downlink)
    if is_metered:
        admit = shapes.admit_path_probe(slice_bits(index))
        yield admit.rule(priority=_PROBE_FROM_HOST, port=port, source=address)
        yield shapes.DELIVER_PATH_PROBE.rule(priority=_PROBE_TO_HOST, address=address, port=port)


def hop_rules(hop: Hop) -> tuple[Rule, ...]:
    """One, except where the label comes off. There each family has its own."""
    label, port = hop.label, hop.port
    if hop.detour:
        group = group_id(hop.detour)
        return (shapes.FORWARD_BY_GROUP.rule(priority=_USUAL, label=label, group=group),)
    if hop.next_label == label:
        return (shapes.FORWARD.rule(priority=_USUAL, label=label, port=port),)
    if port == FUNCTION_PORT:
        rule = shapes.ENTER_FUNCTION.rule(priority=_USUAL, label=label, next_label=hop.next_label)
        return (rule,)
    if port == ONBOARD_PORT:
        pops, own = map(shapes.pop_onboard, FAMILIES), node_ip(hop.node)
        return tuple(each.rule(priority=_USUAL, label=label, own=own) for each in pops)
    return tuple(each.rule(priority=_USUAL, label=label, port=port) for each in _POPS)


def detour_rule(hop: Hop) -> Rule:
    shape = shapes.POP_DETOUR_LABEL if hop.next_label == POP else shapes.FORWARD_ON_DETOUR
    return shape.rule(priority=_USUAL, label=hop.label, port=hop.port)


def detour_group(detour: Detour) -> bytes:
    """The message that adds the group. A detour of one link needs no label."""
    template = shapes.FAILOVER_WITH_LABEL if detour.hops else shapes.FAILOVER
    return template.pack(
        group=group_id(detour),
        watched=detour.port,
        port=detour.port,
        watched_backup=detour.backup_port,
        backup=detour.backup_port,
        label=detour.label,
    )


def entry_rules(route: Route, entry: Entry, era: int) -> list[Rule]:
    until_s = int(entry.until_s) if math.isfinite(entry.until_s) else 0
    if route.slice is None:
        # The entry that ends first has the highest priority, so each gives way to the next.
        priority = 2 * ERA_S - (until_s - era * ERA_S) if until_s else _LAST_RESORT
        return [_to_station(route.destination, entry, priority, until_s)]
    if route.slice == Onboard.FROM:
        return [_to_station(route.destination, entry, _USUAL, until_s), *_onboard_rules(entry.node)]
    is_for_satellite = route.slice == Onboard.TO
    address = (
        node_ip(route.destination) if is_for_satellite else host_ip(route.destination, route.slice)
    )
    return [
        shapes.enter_overlay(block).rule(
            priority=_USUAL, until_s=until_s, address=address, label=entry.label, port=entry.port
        )
        for block in _aligned_blocks(entry.buckets)
    ]


def _to_station(destination: StationIndex, entry: Entry, priority: int, until_s: int) -> Rule:
    station = station_bits(destination)
    if entry.label == POP:
        return shapes.SEND_DOWN.rule(priority=priority, station=station, port=entry.port)
    return shapes.ENTER_BASE.rule(
        priority=priority, until_s=until_s, station=station, label=entry.label, port=entry.port
    )


def _onboard_rules(satellite: Node) -> Iterator[Rule]:
    """All the routes from its computer share them."""
    yield shapes.REFUSE_HOST.rule(priority=_ANY_FROM_HOST, port=ONBOARD_PORT)
    for family in FAMILIES:
        yield shapes.admit_onboard(family).rule(priority=_OWN_FROM_HOST, source=node_ip(satellite))


def _aligned_blocks(buckets: range) -> Iterator[range]:
    """Split buckets into the fewest blocks that masks can match, as one does with IP prefixes."""
    first = buckets.start
    while first < buckets.stop:
        size = first & -first or BUCKETS
        while first + size > buckets.stop:
            size //= 2
        yield range(first, first + size)
        first += size
