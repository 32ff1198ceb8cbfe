"""The flow tables, and every shape of rule in them. `pipeline` says which rules a network needs.

Only admission and delivery read IP addresses. The routes between them go by the destination's MAC
address, which holds its IPv4 address, so one rule serves both families.
"""

from enum import IntEnum
from functools import cache
from typing import Any

from controller.openflow.encoding import Parts, Shape, Template
from controller.openflow.families import FAMILIES, IPV4, Family, to_mac
from controller.openflow.framework import PROTOCOL, nicira, ofp, parser
from skyslice.addresses import (
    FUNCTION_PORT,
    NODE_BITS,
    ONBOARD_PORT,
    PATH_PROBE_PORT,
    SLICE_MASK,
    STATION_MASK,
    mac_of,
)
from skyslice.control.desired import BUCKETS


class Table(IntEnum):
    #: For a user's own app. Our one rule there, of priority 1, passes everything on.
    USER = 0
    #: Meters what hosts send, keeps it inside its slice, and sorts what arrives by link.
    ADMIT = 1
    #: Counts and hashes the traffic of slices with their own routes.
    OVERLAY = 2
    #: Labels a bucket of flows for one of its slice's paths, and what is for a satellite.
    SPLIT = 3
    #: Labels the rest for its destination's tree.
    BASE = 4
    LABELS = 5
    #: Meters what a station receives, and hands it to a host.
    DELIVER = 6


_MPLS, _UDP = 0x8847, 17
#: Open vSwitch's select groups ignore UDP ports; this hash for its multipath action does not.
_SYMMETRIC_L3L4_UDP = 3
_PATH_PROBE = {"ip_proto": _UDP, "udp_dst": PATH_PROBE_PORT}
_HASH_TO_BUCKET = parser.NXActionMultipath(
    fields=_SYMMETRIC_L3L4_UDP,
    basis=0,
    algorithm=nicira.NX_MP_ALG_MODULO_N,
    max_link=BUCKETS - 1,
    arg=0,
    ofs_nbits=nicira.ofs_nbits(0, 15),
    dst="reg0",
)

_goto, _meter = parser.OFPInstructionGotoTable, parser.OFPInstructionMeter
_LOWER_TTL = parser.OFPActionDecMplsTtl()


def _apply(*actions: Any) -> Any:
    return parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, list(actions))


def _label(label: int) -> Any:
    return parser.OFPActionSetField(mpls_label=label)


def _push(label: int, port: int) -> list[Any]:
    return [parser.OFPActionPushMpls(_MPLS), _label(label), _output(port)]


def _output(port: int) -> Any:
    return parser.OFPActionOutput(port, 0)


def _switched(label: int, *actions: Any, is_detour: bool = False, **more: Any) -> Parts:
    # Forgetting the port that a packet came by lets it turn back, as detours and functions need.
    forget = parser.NXActionRegLoad(nicira.ofs_nbits(0, 15), "in_port_nxm", 0)
    match = {"eth_type": _MPLS, "mpls_label": label, "mpls_bos": int(not is_detour), **more}
    return match, [_apply(forget, *actions)]


def _passing(table: Table, to: Table, **match: int) -> Shape:
    return Shape(table, lambda: (match, [_goto(to)]))


PASS_USER_TABLE = _passing(Table.USER, to=Table.ADMIT)
PASS_LABELLED = _passing(Table.ADMIT, to=Table.LABELS, eth_type=_MPLS)
PASS_ARRIVING = [_passing(Table.ADMIT, Table.DELIVER, eth_type=each.eth_type) for each in FAMILIES]
PASS_UNCOUNTED = _passing(Table.OVERLAY, to=Table.BASE)
PASS_UNSPLIT = _passing(Table.SPLIT, to=Table.BASE)

REFUSE_HOST = Shape(Table.ADMIT, lambda port: ({"in_port": port}, []))


@cache
def admit(family: Family, subnet: int, source_mask: int, is_metered: bool) -> Shape:
    """What a host sends from its own addresses, to its slice or to the satellites."""
    onward = _goto(Table.SPLIT if subnet == NODE_BITS else Table.OVERLAY)

    def match(port: int, source: int) -> dict[str, Any]:
        return {"in_port": port} | family.sent_by(source, source_mask) | family.into(subnet)

    if is_metered:
        return Shape(
            Table.ADMIT, lambda port, source, meter: (match(port, source), [_meter(meter), onward])
        )
    return Shape(Table.ADMIT, lambda port, source: (match(port, source), [onward]))


@cache
def admit_path_probe(subnet: int) -> Shape:
    return Shape(
        Table.ADMIT,
        lambda port, source: (
            {"in_port": port} | IPV4.sent_by(source) | IPV4.into(subnet) | _PATH_PROBE,
            [_goto(Table.OVERLAY)],
        ),
    )


@cache
def admit_onboard(family: Family) -> Shape:
    """What a satellite's computer sends from its own address."""
    return Shape(
        Table.ADMIT,
        lambda source: ({"in_port": ONBOARD_PORT} | family.sent_by(source), [_goto(Table.BASE)]),
    )


COUNT_PAIR = Shape(
    Table.OVERLAY, lambda address: (to_mac(address), [_apply(_HASH_TO_BUCKET), _goto(Table.SPLIT)])
)
#: Keeps a chained pair off the base routes.
DROP_UNROUTED = Shape(Table.SPLIT, lambda address: (to_mac(address), []))
#: The base would take a satellite's number for a station's.
DROP_FOR_SATELLITES = Shape(Table.SPLIT, lambda: (to_mac(NODE_BITS, SLICE_MASK), []))


@cache
def enter_overlay(buckets: range) -> Shape:
    """For a block of buckets that one masked match covers."""
    hashed = {"reg0": (buckets.start, BUCKETS - len(buckets))} if len(buckets) < BUCKETS else {}
    return Shape(
        Table.SPLIT,
        lambda address, label, port: (to_mac(address) | hashed, [_apply(*_push(label, port))]),
    )


ENTER_BASE = Shape(
    Table.BASE,
    lambda station, label, port: (to_mac(station, STATION_MASK), [_apply(*_push(label, port))]),
    station="H",
)
#: From a satellite's computer to a station that it serves itself.
SEND_DOWN = Shape(
    Table.BASE,
    lambda station, port: (to_mac(station, STATION_MASK), [_apply(_output(port))]),
    station="H",
)


def _to_host(own: int, port: int) -> list[Any]:
    """A host has one MAC address, though its IPv6 frames have had another on the way."""
    return [parser.OFPActionSetField(eth_dst=mac_of(own)), _output(port)]


@cache
def deliver(family: Family, mask: int, is_metered: bool) -> Shape:
    """To a host and its terminals. `own` is its address again, as a value has one place."""
    if is_metered:
        return Shape(
            Table.DELIVER,
            lambda address, own, port, meter: (
                family.to(address, mask),
                [_meter(meter), _apply(*_to_host(own, port))],
            ),
        )
    return Shape(
        Table.DELIVER,
        lambda address, own, port: (family.to(address, mask), [_apply(*_to_host(own, port))]),
    )


DELIVER_PATH_PROBE = Shape(
    Table.DELIVER, lambda address, port: (IPV4.to(address) | _PATH_PROBE, [_apply(_output(port))])
)
FORWARD = Shape(Table.LABELS, lambda label, port: _switched(label, _LOWER_TTL, _output(port)))
FORWARD_BY_GROUP = Shape(
    Table.LABELS, lambda label, group: _switched(label, _LOWER_TTL, parser.OFPActionGroup(group))
)
#: Its TTL is lowered once, as it leaves the satellite.
ENTER_FUNCTION = Shape(
    Table.LABELS,
    lambda label, next_label: _switched(label, _label(next_label), _output(FUNCTION_PORT)),
)


@cache
def pop_label(family: Family) -> Shape:
    pop = parser.OFPActionPopMpls(family.eth_type)
    return Shape(
        Table.LABELS, lambda label, port: _switched(label, pop, _output(port), **family.marked)
    )


@cache
def pop_onboard(family: Family) -> Shape:
    """For a satellite's own computer."""
    pop = parser.OFPActionPopMpls(family.eth_type)
    return Shape(
        Table.LABELS,
        lambda label, own: _switched(label, pop, *_to_host(own, ONBOARD_PORT), **family.marked),
    )


FORWARD_ON_DETOUR = Shape(
    Table.LABELS, lambda label, port: _switched(label, _LOWER_TTL, _output(port), is_detour=True)
)
POP_DETOUR_LABEL = Shape(
    Table.LABELS,
    lambda label, port: _switched(
        label, parser.OFPActionPopMpls(_MPLS), _output(port), is_detour=True
    ),
)


def _failover(
    group: int, watched: int, port: int, watched_backup: int, backup: int, label: int | None = None
) -> Any:
    around = [_output(backup)] if label is None else _push(label, backup)
    buckets = [
        parser.OFPBucket(watch_port=watched, actions=[_output(port)]),
        parser.OFPBucket(watch_port=watched_backup, actions=around),
    ]
    return parser.OFPGroupMod(PROTOCOL, ofp.OFPGC_ADD, ofp.OFPGT_FF, group, buckets)


_FAILOVER_FIELDS = dict.fromkeys(("group", "watched", "port", "watched_backup", "backup"), "I")
FAILOVER = Template(_failover, **_FAILOVER_FIELDS)
FAILOVER_WITH_LABEL = Template(_failover, **_FAILOVER_FIELDS, label="I")
