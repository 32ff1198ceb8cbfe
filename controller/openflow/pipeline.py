"""The flow tables, and every shape of rule in them."""

import math
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from ipaddress import IPv4Address
from typing import Any

from controller.core.chains import chain_ends
from controller.core.routers import BASE_ROUTING
from controller.openflow.encoding import Rule, Shape, Template
from controller.openflow.framework import PROTOCOL, nicira, ofp, parser
from skyslice.addresses import PATH_PROBE_PORT, host_address, host_port
from skyslice.control import BUCKETS, POP, Detour, Entry, Hop, Route
from skyslice.network import Network


class Table(IntEnum):
    #: For a user's own app. Our one rule there, of priority 1, passes everything on.
    USER = 0
    #: Meters what hosts send, keeps it inside its slice, and sorts what arrives by link.
    ADMIT = 1
    #: Counts and hashes the traffic of slices with their own routes.
    OVERLAY = 2
    #: Labels a bucket of flows for one of its slice's paths.
    SPLIT = 3
    #: Labels the rest for its destination's tree.
    BASE = 4
    LABELS = 5
    #: Meters what a station receives, and hands it to a host.
    DELIVER = 6


#: Our groups' ids start here.
GROUPS = 0x5C00_0000
#: Base priorities fall with time, and start again from the top in each era.
ERA_S = 30_000
_IPV4, _MPLS, _UDP = 0x0800, 0x8847, 17
_SLICE_MASK, _STATION_MASK = 0xFFFF0000, 0x0000FFFF
#: Open vSwitch's select groups ignore UDP ports; this hash for its multipath action does not.
_SYMMETRIC_L3L4_UDP = 3


def _apply(*actions: Any) -> Any:
    return parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, list(actions))


def _label(label: int) -> Any:
    return parser.OFPActionSetField(mpls_label=label)


def _push(label: int, port: int) -> list[Any]:
    return [parser.OFPActionPushMpls(_MPLS), _label(label), _output(port)]


def _output(port: int) -> Any:
    return parser.OFPActionOutput(port, 0)


def _ipv4(**fields: Any) -> dict[str, Any]:
    def dotted(value: Any) -> Any:
        return tuple(map(dotted, value)) if isinstance(value, tuple) else str(IPv4Address(value))

    match = {key: dotted(value) if "ipv4" in key else value for key, value in fields.items()}
    return {"eth_type": _IPV4, **match}


def _switched(label: int, bottom: bool, *actions: Any) -> tuple[dict[str, Any], list[Any]]:
    # Forgetting the port that a packet came by lets it turn back, as detours and functions need.
    forget = parser.NXActionRegLoad(nicira.ofs_nbits(0, 15), "in_port_nxm", 0)
    match = {"eth_type": _MPLS, "mpls_label": label, "mpls_bos": int(bottom)}
    return match, [_apply(forget, *actions)]


_goto, _meter = parser.OFPInstructionGotoTable, parser.OFPInstructionMeter
_hash = parser.NXActionMultipath(
    _SYMMETRIC_L3L4_UDP,
    0,
    nicira.NX_MP_ALG_MODULO_N,
    BUCKETS - 1,
    0,
    nicira.ofs_nbits(0, 15),
    "reg0",
)
_PROBE = {"ip_proto": _UDP, "udp_dst": PATH_PROBE_PORT}


def _passing(table: Table, to: Table, **match: int) -> Shape:
    return Shape(table, "", lambda: (match, [_goto(to)]))


_EVERY_SWITCH = (
    _passing(Table.USER, Table.ADMIT)(1),
    _passing(Table.ADMIT, Table.LABELS, eth_type=_MPLS)(10),
)
_EVERY_STATION = (
    _passing(Table.ADMIT, Table.DELIVER, eth_type=_IPV4)(10),
    _passing(Table.OVERLAY, Table.BASE)(0),
    _passing(Table.SPLIT, Table.BASE)(0),
)
_refuse = Shape(Table.ADMIT, "I", lambda port: ({"in_port": port}, []))


@cache
def _admit(subnet: int, probe: bool) -> Shape:
    def build(port: int, source: int, meter: int = 0) -> tuple[dict[str, Any], list[Any]]:
        match = _ipv4(in_port=port, ipv4_src=source, ipv4_dst=(subnet, _SLICE_MASK))
        onward = [_goto(Table.OVERLAY)]
        return (match | _PROBE, onward) if probe else (match, [_meter(meter), *onward])

    return Shape(Table.ADMIT, "II" if probe else "III", build)


_deliver = Shape(
    Table.DELIVER,
    "III",
    lambda address, meter, port: (_ipv4(ipv4_dst=address), [_meter(meter), _apply(_output(port))]),
)
_deliver_probe = Shape(
    Table.DELIVER,
    "II",
    lambda address, port: (_ipv4(ipv4_dst=address) | _PROBE, [_apply(_output(port))]),
)
_count = Shape(
    Table.OVERLAY,
    "I",
    lambda address: (_ipv4(ipv4_dst=address), [_apply(_hash), _goto(Table.SPLIT)]),
)
_close = Shape(Table.SPLIT, "I", lambda address: (_ipv4(ipv4_dst=address), []))
_enter_base = Shape(
    Table.BASE,
    "HII",
    lambda station, label, port: (
        _ipv4(ipv4_dst=(station, _STATION_MASK)),
        [_apply(*_push(label, port))],
    ),
)


@cache
def _enter_overlay(first: int, size: int) -> Shape:
    """For an aligned block of buckets."""
    buckets = {"reg0": (first, BUCKETS - size)} if size < BUCKETS else {}
    return Shape(
        Table.SPLIT,
        "III",
        lambda address, label, port: (
            _ipv4(ipv4_dst=address) | buckets,
            [_apply(*_push(label, port))],
        ),
    )


forward = Shape(Table.LABELS, "II", lambda label, port: _switched(label, True, _output(port)))
_protect = Shape(
    Table.LABELS, "II", lambda label, group: _switched(label, True, parser.OFPActionGroup(group))
)
_relabel = Shape(
    Table.LABELS, "III", lambda label, new, port: _switched(label, True, _label(new), _output(port))
)
_leave = Shape(
    Table.LABELS,
    "II",
    lambda label, port: _switched(label, True, parser.OFPActionPopMpls(_IPV4), _output(port)),
)
_on_detour = Shape(Table.LABELS, "II", lambda label, port: _switched(label, False, _output(port)))
_off_detour = Shape(
    Table.LABELS,
    "II",
    lambda label, port: _switched(label, False, parser.OFPActionPopMpls(_MPLS), _output(port)),
)


@cache
def _failover(pushes: bool) -> Template:
    def build(group: int, watched: int, port: int, spare: int, backup: int, label: int = 0) -> Any:
        around = _push(label, backup) if pushes else [_output(backup)]
        buckets = [
            parser.OFPBucket(watch_port=watched, actions=[_output(port)]),
            parser.OFPBucket(watch_port=spare, actions=around),
        ]
        return parser.OFPGroupMod(PROTOCOL, ofp.OFPGC_ADD, ofp.OFPGT_FF, group, buckets)

    return Template("IIIIII" if pushes else "IIIII", build)


def meter_id(direction: int, slice_index: int) -> int:
    return 1 + 2 * slice_index + direction


@cache
def address(station: int, slice_index: int) -> int:
    return int(IPv4Address(host_address(station, slice_index)))


def fixed_rules(network: Network) -> Iterator[tuple[int, Rule]]:
    """The rules that never change, with their nodes."""
    yield from ((node, rule) for node in range(network.nodes) for rule in _EVERY_SWITCH)
    ends = chain_ends(network)
    stations = range(len(network.stations))
    for station in stations:
        node = network.satellites + station
        rules = list(_EVERY_STATION)
        for index, settings in enumerate(network.scenario.slices):
            port, own = host_port(index), address(station, index)
            rules += [
                _refuse(20, port),
                _admit(own & _SLICE_MASK, False)(30, port, own, meter_id(0, index)),
                _admit(own & _SLICE_MASK, True)(40, port, own),
                _deliver(10, own, meter_id(1, index), port),
                _deliver_probe(20, own, port),
            ]
            if settings.routing != BASE_ROUTING or settings.chain:
                rules += [
                    _count(10, address(other, index)) for other in stations if other != station
                ]
            if node in ends.get(index, ()):
                other = sum(ends[index]) - node - network.satellites
                rules.append(_close(5, address(other, index)))
        yield from ((node, rule) for rule in rules)


def hop_rule(hop: Hop) -> Rule:
    if hop.detour:
        return _protect(10, hop.label, GROUPS + hop.detour.label)
    if hop.next_label == hop.label:
        return forward(10, hop.label, hop.port)
    if hop.next_label == POP:
        return _leave(10, hop.label, hop.port)
    return _relabel(10, hop.label, hop.next_label, hop.port)


def detour_rule(hop: Hop) -> Rule:
    return (_off_detour if hop.next_label == POP else _on_detour)(10, hop.label, hop.port)


def detour_group(detour: Detour) -> bytes:
    """The message that adds the group. A detour of one link needs no label."""
    ports = detour.port, detour.port, detour.backup_port, detour.backup_port
    label = [detour.label] if detour.hops else []
    return _failover(bool(label)).pack(GROUPS + detour.label, *ports, *label)


def entry_rules(route: Route, entry: Entry, era: int) -> list[Rule]:
    until_s = int(entry.until_s) if math.isfinite(entry.until_s) else 0
    if route.slice is None:
        priority = 2 * ERA_S - (until_s - era * ERA_S) if until_s else 1
        return [
            _enter_base(priority, route.destination + 1, entry.label, entry.port, until_s=until_s)
        ]
    values = address(route.destination, route.slice), entry.label, entry.port
    rules, first = [], entry.buckets.start
    while first < entry.buckets.stop:
        size = first & -first or BUCKETS
        while first + size > entry.buckets.stop:
            size //= 2
        rules.append(_enter_overlay(first, size)(10, *values, until_s=until_s))
        first += size
    return rules
