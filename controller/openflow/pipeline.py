"""The rules that a network needs: those that never change, and those of each hop and entry."""

import math
from collections.abc import Iterator

import numpy as np

from controller.openflow import shapes
from controller.openflow.encoding import Rule
from skyslice.addresses import host_ip, host_port, slice_bits, station_bits
from skyslice.control.desired import BUCKETS, POP, Detour, Entry, Hop, Route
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
    yield shapes.PASS_ARRIVING.rule(priority=_USUAL)
    yield shapes.PASS_UNCOUNTED.rule(priority=_MISS)
    yield shapes.PASS_UNSPLIT.rule(priority=_MISS)
    named = shapes.for_stations(network.station_mask)
    others = np.flatnonzero(network.talks[station]).tolist()
    host_rules = _host_rules if station < len(network.cells) else _server_rules
    for index, settings in enumerate(network.scenario.slices):
        yield from host_rules(named, station, index)
        for other in others if settings.has_own_routes else ():
            address = host_ip(other, index)
            yield named.count_pair.rule(priority=_USUAL, address=address)
            if network.is_chained(Pair(index, station, other)):
                yield named.drop_unrouted.rule(priority=_BELOW_ROUTES, address=address)


def _host_rules(
    named: shapes.StationShapes, station: StationIndex, index: SliceIndex
) -> Iterator[Rule]:
    port, address, subnet = host_port(index), host_ip(station, index), slice_bits(index)
    uplink, downlink = meter_id(Direction.UPLINK, index), meter_id(Direction.DOWNLINK, index)
    yield shapes.REFUSE_HOST.rule(priority=_ANY_FROM_HOST, port=port)
    yield named.admit(subnet).rule(priority=_OWN_FROM_HOST, port=port, source=address, meter=uplink)
    yield shapes.admit_path_probe(subnet).rule(priority=_PROBE_FROM_HOST, port=port, source=address)
    yield named.deliver.rule(priority=_USUAL, address=address, meter=downlink, port=port)
    yield shapes.DELIVER_PATH_PROBE.rule(priority=_PROBE_TO_HOST, address=address, port=port)


def _server_rules(
    named: shapes.StationShapes, pop: StationIndex, index: SliceIndex
) -> Iterator[Rule]:
    """A PoP has no radio, and so no meters."""
    port, address = host_port(index), host_ip(pop, index)
    yield shapes.REFUSE_HOST.rule(priority=_ANY_FROM_HOST, port=port)
    yield shapes.admit_at_pop(slice_bits(index)).rule(
        priority=_OWN_FROM_HOST, port=port, source=address
    )
    yield named.deliver_at_pop.rule(priority=_USUAL, address=address, port=port)


def hop_rule(hop: Hop) -> Rule:
    label, port = hop.label, hop.port
    if hop.detour:
        return shapes.FORWARD_BY_GROUP.rule(
            priority=_USUAL, label=label, group=group_id(hop.detour)
        )
    if hop.next_label == label:
        return shapes.FORWARD.rule(priority=_USUAL, label=label, port=port)
    if hop.next_label == POP:
        return shapes.POP_LABEL.rule(priority=_USUAL, label=label, port=port)
    return shapes.SWAP_LABEL.rule(
        priority=_USUAL, label=label, next_label=hop.next_label, port=port
    )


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


def entry_rules(route: Route, entry: Entry, era: int, station_mask: int) -> list[Rule]:
    named = shapes.for_stations(station_mask)
    until_s = int(entry.until_s) if math.isfinite(entry.until_s) else 0
    if route.slice is None:
        # The entry that ends first has the highest priority, so each gives way to the next.
        priority = 2 * ERA_S - (until_s - era * ERA_S) if until_s else _LAST_RESORT
        station = station_bits(route.destination)
        rule = named.enter_base.rule(
            priority=priority, until_s=until_s, station=station, label=entry.label, port=entry.port
        )
        return [rule]
    address = host_ip(route.destination, route.slice)
    return [
        named.enter_overlay(block).rule(
            priority=_USUAL, until_s=until_s, address=address, label=entry.label, port=entry.port
        )
        for block in _aligned_blocks(entry.buckets)
    ]


def _aligned_blocks(buckets: range) -> Iterator[range]:
    """Split buckets into the fewest blocks that masks can match, as one does with IP prefixes."""
    first = buckets.start
    while first < buckets.stop:
        size = first & -first or BUCKETS
        while first + size > buckets.stop:
            size //= 2
        yield range(first, first + size)
        first += size
