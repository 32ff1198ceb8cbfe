"""The arrays in which the link loop holds the switches' rules, groups and meters."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyslice.arrays import Ints


class Field(IntEnum):
    """What the loop reads from a frame, and can match. An IPv6 address is its last 32 bits."""

    IN_PORT = 0
    ETH_TYPE = 1
    IP_PROTOCOL = 2
    IP_SOURCE = 3
    IP_DESTINATION = 4
    SOURCE_PORT = 5
    DESTINATION_PORT = 6
    LABEL = 7
    IS_LAST_LABEL = 8
    REGISTER = 9
    #: The destination's MAC address: its first two bytes, and the other four.
    MAC_HEAD = 10
    MAC_TAIL = 11
    #: For each IPv6 address that is not under the hosts' prefix, the bit of its own field's number.
    FOREIGN_PREFIXES = 12


FIELDS = len(Field)
#: For a slot, a port, a table or a label that is absent.
NONE = -1
NEVER_NS = 2**63 - 1
TABLES = 255
#: The most entries in one message to the loop.
CHANGES_A_MESSAGE = 128


class Entry(NamedTuple):
    """A rule, a group, one of a group's buckets, or a meter. Ports are the link layer's."""

    slot: int
    #: False if only Open vSwitch can carry it out. Frames that reach it go there.
    is_exact: bool = False

    # A rule. The other kinds, and a rule that was deleted, have no table.
    table: int = NONE
    node: int = 0
    priority: int = 0
    values: tuple[int, ...] = (0,) * FIELDS
    masks: tuple[int, ...] = (0,) * FIELDS
    expires_ns: int = NEVER_NS
    meter: int = NONE
    #: If set, the frame's flow is hashed to one of this many values, in `Field.REGISTER`.
    hash_values: int = 0
    next_table: int = NONE
    group: int = NONE

    # The actions of a rule or a bucket, in the order in which they are taken.
    forgets_in_port: bool = False
    lowers_ttl: bool = False
    #: The type of what lies under the label that is taken off, or 0 to leave it on.
    pops_to: int = 0
    pushes: bool = False
    label: int = NONE
    destination_mac: int = NONE
    port: int = NONE

    # A group, which leads to its first bucket, or a bucket, which leads to the next.
    next_bucket: int = NONE
    watched_port: int = NONE

    # A meter.
    rate_kbps: int = 0
    burst_bits: int = 0
    tokens_bits: int = 0
    filled_ms: int = 0
    #: The slot that counts what it drops.
    band: int = NONE


_TYPES = {bool: "?", int: "i8", tuple[int, ...]: ("u4", FIELDS)}
ENTRY = np.dtype([(name, _TYPES[kind]) for name, kind in Entry.__annotations__.items()], align=True)
COUNT = np.dtype([("packets", "i8"), ("bytes", "i8")])
TABLE_COUNT = np.dtype([("lookups", "i8"), ("matches", "i8")])
PORT_COUNT = np.dtype(
    [(name, "i8") for name in ("rx_packets", "tx_packets", "rx_bytes", "tx_bytes", "tx_dropped")]
)


class Datapath(NamedTuple):
    """Only the loop writes here. Its counts are of offloaded frames, and never start again."""

    entries: NDArray[Any]
    #: A hash table of rules: the first slot of each chain, and the slot that follows each slot.
    chains: Ints
    following: Ints
    #: By slot, by node and table, and by the link layer's port.
    counts: NDArray[Any]
    table_counts: NDArray[Any]
    port_counts: NDArray[Any]
    #: Room for one message of changed entries, one frame's fields, and the rules that it matched.
    changes: NDArray[Any]
    fields: Ints
    matched: Ints


def make_datapath(nodes: int, ports: int, slots: int) -> Datapath:
    return Datapath(
        entries=np.zeros(slots, ENTRY),
        chains=np.full(1 << slots.bit_length(), NONE, np.int32),
        following=np.full(slots, NONE, np.int32),
        counts=np.zeros(slots, COUNT),
        table_counts=np.zeros((nodes, TABLES), TABLE_COUNT),
        port_counts=np.zeros(ports, PORT_COUNT),
        changes=np.zeros(CHANGES_A_MESSAGE, ENTRY),
        fields=np.zeros(FIELDS, np.int64),
        matched=np.zeros(TABLES, np.int64),
    )
