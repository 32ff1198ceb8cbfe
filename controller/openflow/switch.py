"""One switch's rules and groups: what is wanted, what it has, and the messages between the two."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from controller.openflow.encoding import Rule, Template, delete_rule, instructions_of
from controller.openflow.framework import PROTOCOL, ofp, parser
from controller.openflow.shapes import Table

#: A rule expires up to 100 ms late, and takes about as long to reach its switch.
_EXPIRY_LAG_S = 0.15
#: A rule that is sent within this of the right part of a second expires on time.
_ON_TIME_S = 0.05
#: A rule that would outlast its time by this much, and so its link, was held up on its way. Its
#: timeout began late, and it is sent again.
_OVERDUE_S = 0.9
_delete_group = Template(
    lambda group: parser.OFPGroupMod(PROTOCOL, ofp.OFPGC_DELETE, 0, group), group="I"
).pack
#: In a group-mod, the command follows the header, and then comes what a switch lists.
_COMMAND = slice(ofp.OFP_HEADER_SIZE, ofp.OFP_HEADER_SIZE + 2)
ENTRY_TABLES = Table.SPLIT, Table.BASE
V = TypeVar("V")


@dataclass
class Contents:
    """What a switch said that it has."""

    #: When it was asked, if that is known. It answered no sooner.
    asked_s: float = -math.inf
    #: By cookie: the table, and the instructions as bytes.
    rules: dict[int, tuple[int, bytes]] = field(default_factory=dict)
    #: By cookie: how long each rule with a timeout had left.
    left_s: dict[int, float] = field(default_factory=dict)
    #: The cookies of entries, by table, priority and destination.
    entries: dict[tuple[int, ...], set[int]] = field(default_factory=dict)
    #: By id: the type, id and buckets as bytes.
    groups: dict[int, bytes] = field(default_factory=dict)
    #: By id: the rate in kbit/s and the burst in kbit.
    meters: dict[int, tuple[int, int]] = field(default_factory=dict)


class SwitchState:
    """Wanting is counted, so routes can share a rule. Messages gather in `out` once it is known."""

    def __init__(self, punctual: bool = False) -> None:
        self._punctual = punctual
        #: If it is to be punctual, the cookies of rules whose timeouts were rounded.
        self._untimely: set[int] = set()
        self.out: list[bytes] = []
        #: Whether it is connected, and its contents have been read.
        self.known = False
        self.rules: dict[int, Rule] = {}
        self.groups: dict[int, bytes] = {}
        self._shares: dict[int, int] = {}
        #: The cookies that it has, each with its table. Those not wanted are strays.
        self._has: dict[int, int] = {}
        self._has_groups: dict[int, bytes] = {}
        self._found_entries: dict[tuple[int, ...], set[int]] = {}
        self._changed: set[int] | None = None
        #: Whether rules that were found, and not wanted, are still waiting to be swept.
        self._has_strays = False

    def want(self, rule: Rule, now: float) -> None:
        if rule.cookie in self.rules:
            self._shares[rule.cookie] = self._shares.get(rule.cookie, 0) + 1
            return
        self.rules[rule.cookie] = rule
        if self.known and rule.cookie not in self._has:
            self._add(rule, now)

    def unwant(self, rule: Rule) -> None:
        if shares := self._shares.pop(rule.cookie, 0):
            if shares > 1:
                self._shares[rule.cookie] = shares - 1
            return
        del self.rules[rule.cookie]
        if self.known and rule.cookie in self._has:
            self._delete(rule.cookie)

    def want_group(self, group: int, message: bytes) -> None:
        self.groups[group] = message
        if self.known and self._has_groups.get(group) != message[_COMMAND.stop :]:
            self._add_group(group)

    def unwant_group(self, group: int) -> None:
        del self.groups[group]
        # Deleting a group deletes the rules that use it, and so must wait for the strays' sweep.
        if self.known and group in self._has_groups and not self._has_strays:
            self._delete_group(group)

    def begin_reading(self) -> None:
        """Its contents have been asked for. What is sent from now on will not be in the answer."""
        self._changed = set()

    def reconcile(self, contents: Contents, now: float) -> int:
        """Send whatever it lacks or has wrong. Returns how many rules and groups that was."""
        changed, self._changed = self._changed or set(), None
        has = {cookie: table for cookie, (table, _) in contents.rules.items()}
        self._has = _merged(has, self._has, changed)
        self._has_groups = _merged(contents.groups, self._has_groups, changed)
        self._found_entries = contents.entries
        self.known, self._has_strays = True, any(self._strays())
        before = len(self.out)
        for group, message in self.groups.items():
            if self._has_groups.get(group) != message[_COMMAND.stop :]:
                self._add_group(group)
        # The earliest entries have the highest priority, and must not be missing beside later ones.
        for rule in sorted(self.rules.values(), key=lambda each: -each.priority):
            found = contents.rules.get(rule.cookie)
            if rule.cookie not in changed and (
                not found or found[1] != instructions_of(rule.add())
            ):
                self._add(rule, now)
        repaired = len(self.out) - before
        for cookie, left_s in contents.left_s.items():
            timed = None if cookie in changed else self.rules.get(cookie)
            if timed and contents.asked_s + left_s > timed.until_s + _OVERDUE_S:
                self._add(timed, now)
        return repaired

    def sweep(self, only_entries: bool) -> None:
        """Delete what an earlier controller left. Its entries go first, so its paths can drain."""
        for cookie, table in list(self._strays()):
            if table in ENTRY_TABLES or not only_entries:
                self._delete(cookie)
        for group in [] if only_entries else list(self._has_groups.keys() - self.groups.keys()):
            self._delete_group(group)
        self._has_strays &= only_entries

    def retime(self, now: float) -> None:
        """Send rules again at the moment when a whole number of seconds ends them on time."""
        if self._untimely and _is_on_time(now):
            cookies, self._untimely = self._untimely, set()
            for cookie in cookies & self.rules.keys() & self._has.keys():
                self._add(self.rules[cookie], now)

    def forget(self) -> None:
        """The connection is gone, and with it all certainty."""
        self.known, self._changed = False, None
        self._has, self._has_groups = {}, {}
        self.out.clear()

    def _strays(self) -> Iterator[tuple[int, int]]:
        return ((cookie, table) for cookie, table in self._has.items() if cookie not in self.rules)

    def _add(self, rule: Rule, now: float) -> None:
        timeout_s = 0
        if rule.until_s:
            # Timeouts are whole seconds, so it ends within 0.65 s of its time: inside the overlap.
            timeout_s = min(round(rule.until_s - now - _EXPIRY_LAG_S), 0xFFFF)
            if timeout_s < 1:
                return
            if self._punctual and not _is_on_time(now):
                self._untimely.add(rule.cookie)
        self._has[rule.cookie] = rule.shape.table
        self._send(rule.cookie, rule.add(timeout_s))
        if self._found_entries and rule.shape.table in ENTRY_TABLES:
            # A rule with the same match replaces an earlier controller's, which is then gone.
            place = rule.shape.table, rule.priority, *rule.values[:1]
            for cookie in self._found_entries.pop(place, ()):
                if cookie in self._has and cookie not in self.rules:
                    self._delete(cookie)

    def _delete(self, cookie: int) -> None:
        del self._has[cookie]
        self._send(cookie, delete_rule(cookie=cookie))

    def _add_group(self, group: int) -> None:
        message = bytearray(self.groups[group])
        if group in self._has_groups:
            message[_COMMAND] = ofp.OFPGC_MODIFY.to_bytes(2, "big")
        self._has_groups[group] = self.groups[group][_COMMAND.stop :]
        self._send(group, bytes(message))

    def _delete_group(self, group: int) -> None:
        del self._has_groups[group]
        self._send(group, _delete_group(group=group))

    def _send(self, key: int, message: bytes) -> None:
        self.out.append(message)
        if self._changed is not None:
            self._changed.add(key)


def _is_on_time(now: float) -> bool:
    return abs(math.remainder(now + _EXPIRY_LAG_S, 1)) <= _ON_TIME_S


def _merged(read: Mapping[int, V], believed: Mapping[int, V], changed: set[int]) -> dict[int, V]:
    """What was read, except where it has been changed since."""
    kept = {key: value for key, value in read.items() if key not in changed}
    return kept | {key: believed[key] for key in changed if key in believed}
