"""The flow tables, and every shape of rule in them. `pipeline` says which rules a network needs."""

from enum import IntEnum
from functools import cache
from ipaddress import IPv4Address
from typing import Any

from controller.openflow.encoding import Parts, Shape, Template
from controller.openflow.framework import PROTOCOL, nicira, ofp, parser
from skyslice.addresses import PATH_PROBE_PORT, SLICE_MASK, STATION_MASK
from skyslice.control.desired import BUCKETS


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


_IPV4, _MPLS, _UDP = 0x0800, 0x8847, 17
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


def _switched(label: int, *actions: Any, is_detour: bool = False) -> Parts:
    # Forgetting the port that a packet came by lets it turn back, as detours and functions need.
    forget = parser.NXActionRegLoad(nicira.ofs_nbits(0, 15), "in_port_nxm", 0)
    match = {"eth_type": _MPLS, "mpls_label": label, "mpls_bos": int(not is_detour)}
    return match, [_apply(forget, *actions)]


def _passing(table: Table, to: Table, **match: int) -> Shape:
    return Shape(table, lambda: (match, [_goto(to)]))


PASS_USER_TABLE = _passing(Table.USER, to=Table.ADMIT)
PASS_LABELLED = _passing(Table.ADMIT, to=Table.LABELS, eth_type=_MPLS)
PASS_ARRIVING = _passing(Table.ADMIT, to=Table.DELIVER, eth_type=_IPV4)
PASS_UNCOUNTED = _passing(Table.OVERLAY, to=Table.BASE)
PASS_UNSPLIT = _passing(Table.SPLIT, to=Table.BASE)

REFUSE_HOST = Shape(Table.ADMIT, lambda port: ({"in_port": port}, []))


class StationShapes:
    """The shapes that name a station by its addresses, of which `station_mask` are its own bits."""

    def __init__(self, station_mask: int) -> None:
        self._mask = station_mask
        self.deliver = Shape(
            Table.DELIVER,
            lambda address, meter, port: (
                self._to(address),
                [_meter(meter), _apply(_output(port))],
            ),
        )
        self.count_pair = Shape(
            Table.OVERLAY,
            lambda address: (self._to(address), [_apply(_HASH_TO_BUCKET), _goto(Table.SPLIT)]),
        )
        #: Keeps a chained pair off the base routes.
        self.drop_unrouted = Shape(Table.SPLIT, lambda address: (self._to(address), []))
        self.enter_base = Shape(
            Table.BASE,
            lambda station, label, port: (
                _ipv4(ipv4_dst=(station, station_mask)),
                [_apply(*_push(label, port))],
            ),
            station="H",
        )
        self.deliver_at_pop = Shape(
            Table.DELIVER, lambda address, port: (self._to(address), [_apply(_output(port))])
        )
        self.admit, self.enter_overlay = cache(self._admit), cache(self._enter_overlay)

    def _terminals(self, address: int) -> int | tuple[int, int]:
        """A host's address, and those of its further terminals."""
        return address if self._mask == STATION_MASK else (address, SLICE_MASK | self._mask)

    def _to(self, address: int) -> dict[str, Any]:
        return _ipv4(ipv4_dst=self._terminals(address))

    def _admit(self, subnet: int) -> Shape:
        """What a host sends from its own addresses, within its slice."""
        return Shape(
            Table.ADMIT,
            lambda port, source, meter: (
                _from_host(port, self._terminals(source), subnet),
                [_meter(meter), _goto(Table.OVERLAY)],
            ),
        )

    def _enter_overlay(self, buckets: range) -> Shape:
        """For a block of buckets that one masked match covers."""
        hashed = {"reg0": (buckets.start, BUCKETS - len(buckets))} if len(buckets) < BUCKETS else {}
        return Shape(
            Table.SPLIT,
            lambda address, label, port: (
                self._to(address) | hashed,
                [_apply(*_push(label, port))],
            ),
        )


for_stations = cache(StationShapes)


def _from_host(port: int, source: int | tuple[int, int], subnet: int) -> dict[str, Any]:
    return _ipv4(in_port=port, ipv4_src=source, ipv4_dst=(subnet, SLICE_MASK))


@cache
def admit_at_pop(subnet: int) -> Shape:
    return Shape(
        Table.ADMIT, lambda port, source: (_from_host(port, source, subnet), [_goto(Table.OVERLAY)])
    )


@cache
def admit_path_probe(subnet: int) -> Shape:
    return Shape(
        Table.ADMIT,
        lambda port, source: (
            _from_host(port, source, subnet) | _PATH_PROBE,
            [_goto(Table.OVERLAY)],
        ),
    )


DELIVER_PATH_PROBE = Shape(
    Table.DELIVER,
    lambda address, port: (_ipv4(ipv4_dst=address) | _PATH_PROBE, [_apply(_output(port))]),
)
FORWARD = Shape(Table.LABELS, lambda label, port: _switched(label, _output(port)))
FORWARD_BY_GROUP = Shape(
    Table.LABELS, lambda label, group: _switched(label, parser.OFPActionGroup(group))
)
SWAP_LABEL = Shape(
    Table.LABELS,
    lambda label, next_label, port: _switched(label, _label(next_label), _output(port)),
)
POP_LABEL = Shape(
    Table.LABELS,
    lambda label, port: _switched(label, parser.OFPActionPopMpls(_IPV4), _output(port)),
)
FORWARD_ON_DETOUR = Shape(
    Table.LABELS, lambda label, port: _switched(label, _output(port), is_detour=True)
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
