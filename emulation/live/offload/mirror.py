"""The copy of one switch's rules, groups and meters, kept from the messages that it is sent.

The copy errs on one side only: it may hold an inexact rule that the switch has dropped, which
sends frames to Open vSwitch without need.
"""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from emulation.live.offload.decode import (
    ANY,
    ANY_TABLE,
    Actions,
    Command,
    FlowMod,
    GroupMod,
    Instructions,
    MeterMod,
    Selection,
)
from emulation.live.offload.entries import NEVER_NS, NONE, Entry
from emulation.live.offload.matches import Match, for_the_loop
from emulation.live.offload.store import Store
from skyslice.geometry.nodes import Node

ALL_GROUPS, ALL_METERS = 0xFFFF_FFFC, 0xFFFF_FFFF
#: Open vSwitch has dropped a rule, and said so, by this long after its time.
_GRACE_NS = 2_000_000_000


class RuleKey(NamedTuple):
    table: int
    priority: int
    match: Match


@dataclass(slots=True)
class Rule:
    slot: int
    cookie: int
    hard_timeout_s: int
    #: None if it is not exact.
    instructions: Instructions | None
    expires_ns: int = NEVER_NS


@dataclass(slots=True)
class Counted:
    """A group with its buckets' slots, or a meter with its band's."""

    slot: int
    parts: list[int] = field(default_factory=list)
    #: How often its counts have started from nothing.
    renewals: int = 0
    #: A meter's, if it drops above a rate in kbit/s.
    rate_kbps: int | None = None


class _Deleted(NamedTuple):
    forget_ns: int
    slot: int
    key: RuleKey | None


class Mirror:
    """`ports` gives the link layer's port for each of the switch's that has one."""

    def __init__(
        self, node: Node, ports: Mapping[int, int], store: Store, clock_ns: Callable[[], int]
    ) -> None:
        self.node, self.ports, self.store = node, ports, store
        self._clock_ns = clock_ns
        self.rules: dict[RuleKey, Rule] = {}
        self.groups: dict[int, Counted] = {}
        self.meters: dict[int, Counted] = {}
        #: The lasting rules that name a meter, exact or not, and whether they or a meter changed.
        self.metered: dict[RuleKey, Instructions] = {}
        self.has_metering_changed = False
        self._unsent: list[Entry] = []
        self._timed: set[RuleKey] = set()
        self._inexact: set[int] = set()
        #: The keys of the exact rules that use each group or meter, by its slot.
        self._users: dict[int, set[RuleKey]] = {}
        #: Kept for their counts, as the switch may have answers on the way that name them.
        self._deleted: deque[_Deleted] = deque()

    @property
    def is_exact(self) -> bool:
        return not self._inexact

    def slot_of(self, key: RuleKey, was_removed: bool) -> int | None:
        """Where a rule that the switch names is counted."""
        rule = self.rules.get(key)
        if rule and not was_removed:
            return rule.slot
        deleted = (each.slot for each in reversed(self._deleted) if each.key == key)
        return next(deleted, rule.slot if rule else None)

    def select(self, selection: Selection, priority: int | None = None) -> list[RuleKey]:
        """With a priority, only the rule with that very match. Else all that are as narrow."""
        if priority is not None and selection.table != ANY_TABLE:
            keys = (
                [key]
                if (key := RuleKey(selection.table, priority, selection.match)) in self.rules
                else []
            )
        elif priority is not None:
            keys = [k for k in self.rules if (k.priority, k.match) == (priority, selection.match)]
        else:
            keys = [
                key
                for key in self.rules
                if selection.table in (ANY_TABLE, key.table) and _covers(selection.match, key.match)
            ]
        return [key for key in keys if _is_selected(self.rules[key], selection)]

    def change_rules(self, change: FlowMod) -> None:
        if change.command is Command.ADD:
            self._add(change)
            return
        is_strict = change.command in (Command.MODIFY_STRICT, Command.DELETE_STRICT)
        for key in self.select(change.rules, change.priority if is_strict else None):
            if change.command in (Command.DELETE, Command.DELETE_STRICT):
                self._delete(key)
                continue
            rule = self.rules[key]
            if change.resets_counts:
                self.store.reset_count(rule.slot)
            # The switch may no longer have an inexact or expired rule, so neither becomes exact.
            is_there = rule.instructions is not None and self._clock_ns() < rule.expires_ns
            self._install(key, rule, change.instructions if is_there else None)
            self._note_meter(key, None if rule.hard_timeout_s else change.instructions)

    def change_group(self, change: GroupMod) -> None:
        if change.deletes:
            self._delete_counted(self.groups, None if change.group == ALL_GROUPS else change.group)
            return
        buckets = change.buckets or []
        is_exact = change.buckets is not None and all(
            each.watched_port in self.ports and self._has_port(each.actions) for each in buckets
        )
        group = self._renew(self.groups, change.group, len(buckets), is_exact)
        following = NONE
        for slot, bucket in reversed(list(zip(group.parts, buckets, strict=True)) * is_exact):
            watched_port, actions = self.ports[bucket.watched_port], self._actions(bucket.actions)
            self._unsent.append(
                Entry(slot, True, next_bucket=following, watched_port=watched_port, **actions)
            )
            following = slot
        self._unsent.append(Entry(group.slot, is_exact, next_bucket=following))

    def change_meter(self, change: MeterMod) -> None:
        self.has_metering_changed = True
        if change.deletes:
            self._delete_counted(self.meters, None if change.meter == ALL_METERS else change.meter)
            self.metered = {
                key: each for key, each in self.metered.items() if each.meter in self.meters
            }
            return
        meter = self._renew(self.meters, change.meter, 1, is_exact=change.band is not None)
        meter.rate_kbps = change.rate_kbps
        if change.band:
            self._unsent.append(
                Entry(
                    meter.slot,
                    is_exact=True,
                    rate_kbps=change.band.rate_kbps,
                    burst_bits=1000 * change.band.burst_kbits,
                    tokens_bits=1000 * change.band.burst_kbits,
                    band=meter.parts[0],
                )
            )

    def flush(self) -> None:
        """Give the link loop the changes that it does not have yet."""
        unsent, self._unsent = self._unsent, []
        self.store.send(unsent)

    def forget_old(self) -> None:
        """Free the slots of rules that expired, or were deleted, a while ago."""
        now_ns = self._clock_ns()
        for key in [key for key in self._timed if self.rules[key].expires_ns < now_ns - _GRACE_NS]:
            self._delete(key)
        while self._deleted and self._deleted[0].forget_ns < now_ns:
            self.store.free_slot(self._deleted.popleft().slot)

    def clear(self) -> None:
        for key in list(self.rules):
            self._delete(key)
        self._delete_counted(self.groups, None)
        self._delete_counted(self.meters, None)

    def _add(self, change: FlowMod) -> None:
        key = RuleKey(change.rules.table, change.priority, change.rules.match)
        if key in self.rules and self.rules[key].expires_ns <= self._clock_ns():
            self._delete(key)
        if rule := self.rules.get(key):
            rule.cookie, rule.hard_timeout_s = change.rules.cookie, change.hard_timeout_s
            if change.resets_counts:
                self.store.reset_count(rule.slot)
        else:
            rule = Rule(self.store.take_slot(), change.rules.cookie, change.hard_timeout_s, None)
            self.rules[key] = rule
        # Only Open vSwitch's own traffic keeps an idle timer alive.
        self._install(key, rule, None if change.idle_timeout_s else change.instructions)
        is_timed = change.idle_timeout_s or change.hard_timeout_s
        self._note_meter(key, None if is_timed else change.instructions)

    def _note_meter(self, key: RuleKey, instructions: Instructions | None) -> None:
        if instructions and instructions.meter is not None:
            self.metered[key], self.has_metering_changed = instructions, True
        elif self.metered.pop(key, None):
            self.has_metering_changed = True

    def _install(self, key: RuleKey, rule: Rule, instructions: Instructions | None) -> None:
        """Give a rule its instructions, and start its hard timeout."""
        self._detach(key, rule)
        if rule.hard_timeout_s:
            rule.expires_ns = self._clock_ns() + rule.hard_timeout_s * 1_000_000_000
            self._timed.add(key)
        match = for_the_loop(key.match)
        entry = Entry(
            rule.slot,
            table=key.table,
            node=self.node,
            priority=key.priority,
            values=match.values,
            masks=match.masks,
        )
        if instructions is None or not match.is_exact or not self._can_execute(key, instructions):
            self._inexact.add(rule.slot)
            self._unsent.append(entry)
            return
        rule.instructions = instructions
        meter, group = self._meter_and_group(instructions)
        for slot in {meter, group} - {NONE}:
            self._users[slot].add(key)
        self._unsent.append(
            entry._replace(
                is_exact=True,
                expires_ns=rule.expires_ns,
                meter=meter,
                group=group,
                next_table=instructions.next_table or NONE,
                **self._actions(instructions.actions),
            )
        )

    def _can_execute(self, key: RuleKey, instructions: Instructions) -> bool:
        only_passes = not key.match and instructions[:2] == Instructions()[:2]
        return (
            # Table 0 is the user's, whose rules always meet the real switch.
            (key.table > 0 or (only_passes and instructions.next_table is not None))
            and (instructions.next_table is None or key.table < instructions.next_table < ANY_TABLE)
            and (instructions.meter is None or instructions.meter in self.meters)
            and (instructions.actions.group is None or instructions.actions.group in self.groups)
            and self._has_port(instructions.actions)
        )

    def _has_port(self, actions: Actions) -> bool:
        return actions.port is None or actions.port in self.ports

    def _actions(self, actions: Actions) -> dict[str, Any]:
        return {
            "hash_values": actions.hash_values,
            "forgets_in_port": actions.forgets_in_port,
            "lowers_ttl": actions.lowers_ttl,
            "pops_to": actions.pops_to,
            "pushes": actions.pushes,
            "label": NONE if actions.label is None else actions.label,
            "destination_mac": NONE if actions.destination_mac is None else actions.destination_mac,
            "port": NONE if actions.port is None else self.ports[actions.port],
        }

    def _meter_and_group(self, instructions: Instructions) -> tuple[int, int]:
        meter, group = instructions.meter, instructions.actions.group
        return (
            NONE if meter is None else self.meters[meter].slot,
            NONE if group is None else self.groups[group].slot,
        )

    def _detach(self, key: RuleKey, rule: Rule) -> None:
        if rule.instructions:
            for slot in set(self._meter_and_group(rule.instructions)) - {NONE}:
                self._users[slot].remove(key)
        rule.instructions, rule.expires_ns = None, NEVER_NS
        self._timed.discard(key)
        self._inexact.discard(rule.slot)

    def _delete(self, key: RuleKey) -> None:
        rule = self.rules.pop(key)
        self._detach(key, rule)
        self._note_meter(key, None)
        self._unsent.append(Entry(rule.slot))
        self._retire(rule.slot, key)

    def _retire(self, slot: int, key: RuleKey | None = None) -> None:
        self._deleted.append(_Deleted(self._clock_ns() + _GRACE_NS, slot, key))

    def _renew(self, known: dict[int, Counted], number: int, parts: int, is_exact: bool) -> Counted:
        """Add a group or a meter, or change one. Either way its counts start from nothing."""
        if number not in known:
            known[number] = Counted(self.store.take_slot())
            self._users[known[number].slot] = set()
        counted = known[number]
        counted.renewals += 1
        self.store.reset_count(counted.slot)
        old_parts, counted.parts = counted.parts, [self.store.take_slot() for _ in range(parts)]
        for slot in old_parts:
            self._retire(slot)
        (self._inexact.discard if is_exact else self._inexact.add)(counted.slot)
        return counted

    def _delete_counted(self, known: dict[int, Counted], number: int | None) -> None:
        """Delete one group or meter, or with None all, and the rules that use it."""
        for each in list(known) if number is None else known.keys() & {number}:
            for key in list(self._users[known[each].slot]):
                self._delete(key)
            counted = known.pop(each)
            del self._users[counted.slot]
            self._inexact.discard(counted.slot)
            for slot in (counted.slot, *counted.parts):
                self._retire(slot)


def _covers(wide: Match, narrow: Match) -> bool:
    return all(
        any(
            each.field == wanted.field
            and each.mask & wanted.mask == wanted.mask
            and each.value & wanted.mask == wanted.value
            for each in narrow
        )
        for wanted in wide
    )


def _is_selected(rule: Rule, selection: Selection) -> bool:
    actions = rule.instructions.actions if rule.instructions else Actions()
    return (
        not (rule.cookie ^ selection.cookie) & selection.cookie_mask
        and selection.out_port in (ANY, actions.port)
        and selection.out_group in (ANY, actions.group)
    )
