"""Finds the rule that a frame matches, in a time that does not grow with its table.

A rule is filed under its label, or under the last byte of its destination's IP or MAC address, or
else under no key. A frame is therefore compared with three short chains of rules.
"""

from typing import Any

from numba import njit

from emulation.live.links.packets import MPLS
from emulation.live.offload.entries import FIELDS, NONE, Datapath, Field
from skyslice.addresses import FEW_STATIONS_MASK
from skyslice.arrays import Ints

#: Several rules of the highest priority match, and OpenFlow leaves the choice to the switch.
AMBIGUOUS = -2
_NO_KEY, _FIRST_STATION_KEY, _FIRST_MAC_KEY = -1, 1 << 20, 1 << 21


@njit(cache=True, inline="always")
def _chain(datapath: Datapath, node: int, table: int, key: int) -> int:
    mixed = ((key << 8 | table) * 1_000_003 + node) * 0x2545_F491_4F6C_DD1D
    return mixed >> 32 & len(datapath.chains) - 1


@njit(cache=True, _nrt=False, forceinline=True)
def _chain_of_rule(datapath: Datapath, rule: Any) -> int:
    key = _NO_KEY
    if rule.masks[Field.LABEL.value]:
        key = rule.values[Field.LABEL.value]
    elif rule.masks[Field.IP_DESTINATION.value] & FEW_STATIONS_MASK == FEW_STATIONS_MASK:
        key = _FIRST_STATION_KEY + (rule.values[Field.IP_DESTINATION.value] & FEW_STATIONS_MASK)
    elif rule.masks[Field.MAC_TAIL.value] & FEW_STATIONS_MASK == FEW_STATIONS_MASK:
        key = _FIRST_MAC_KEY + (rule.values[Field.MAC_TAIL.value] & FEW_STATIONS_MASK)
    return _chain(datapath, rule.node, rule.table, key)


@njit(cache=True, _nrt=False, forceinline=True)
def apply_changes(datapath: Datapath, count: int) -> None:
    """Put each of the first `count` changes in place of the entry in its slot."""
    for index in range(count):
        change = datapath.changes[index]
        _unlist(datapath, change.slot)
        datapath.entries[change.slot] = change
        if change.table != NONE:
            chain = _chain_of_rule(datapath, change)
            datapath.following[change.slot] = datapath.chains[chain]
            datapath.chains[chain] = change.slot


@njit(cache=True, _nrt=False, forceinline=True)
def _unlist(datapath: Datapath, slot: int) -> None:
    chain = _chain_of_rule(datapath, datapath.entries[slot])
    previous, current = NONE, datapath.chains[chain]
    while current not in (NONE, slot):
        previous, current = current, datapath.following[current]
    if current == NONE:
        return
    if previous == NONE:
        datapath.chains[chain] = datapath.following[slot]
    else:
        datapath.following[previous] = datapath.following[slot]


@njit(cache=True, inline="always")
def _matches(rule: Any, fields: Ints) -> bool:
    differences = 0
    for field in range(FIELDS):
        differences |= fields[field] & rule.masks[field] ^ rule.values[field]
    return differences == 0


@njit(cache=True, _nrt=False, forceinline=True)
def find_rule(datapath: Datapath, node: int, table: int, time_ns: int) -> int:
    """The slot of the rule for `datapath.fields`, or NONE, or AMBIGUOUS."""
    fields = datapath.fields
    own_key = _FIRST_STATION_KEY + (fields[Field.IP_DESTINATION.value] & FEW_STATIONS_MASK)
    if fields[Field.ETH_TYPE.value] == MPLS:
        own_key = fields[Field.LABEL.value]
    mac_key = _FIRST_MAC_KEY + (fields[Field.MAC_TAIL.value] & FEW_STATIONS_MASK)
    best, priority = NONE, -1
    for key in (own_key, mac_key, _NO_KEY):
        slot = datapath.chains[_chain(datapath, node, table, key)]
        while slot != NONE:
            rule = datapath.entries[slot]
            is_here = rule.node == node and rule.table == table and time_ns < rule.expires_ns
            if is_here and rule.priority >= priority and slot != best and _matches(rule, fields):
                best = slot if rule.priority > priority else AMBIGUOUS
                priority = rule.priority
            slot = datapath.following[slot]
    return best
