"""What the controller knows to be broken: it compares port status with the contact plan."""

from collections.abc import Mapping
from dataclasses import dataclass

from skyslice.contacts.contact import Contact
from skyslice.geometry.nodes import Node, Port
from skyslice.links.attenuation import Rain, faded_gateways
from skyslice.network import Network
from skyslice.record.rows import EventRow, Row

#: A link that has only just come up, or is about to go, may rightly be reported without carrier.
_AFTER_UP_S, _BEFORE_DOWN_S = 0.9, 0.3
#: Without news from a switch, the ports are set against the contact plan this often.
_RECHECK_S = 0.5


@dataclass(frozen=True)
class Failures:
    #: Contacts that should have carrier and do not.
    links: frozenset[Contact] = frozenset()
    #: Switches that cannot be told anything. They may still forward by the rules they have.
    silent: frozenset[Node] = frozenset()
    #: Those of them to which no neighbour still has carrier.
    dead: frozenset[Node] = frozenset()
    #: Gateways whose feeder links rain has robbed of most of their rate.
    faded: frozenset[Node] = frozenset()


class Health:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._without_carrier: set[Port] = set()
        self._checked_s: float | None = None
        #: As the switches last said. `failures` follows at the next `update`.
        self.silent: set[Node] = set()
        self._faded: frozenset[Node] = frozenset()
        self.failures = Failures()

    def set_rain(self, rain: Mapping[Node, Rain]) -> None:
        faded = faded_gateways(self._network, rain)
        if faded != self._faded:
            self._faded, self._checked_s = faded, None

    def set_carrier(self, port: Port, has_carrier: bool) -> None:
        if has_carrier:
            self._without_carrier.discard(port)
        else:
            self._without_carrier.add(port)
        self._checked_s = None

    def set_silent(self, node: Node, is_silent: bool) -> None:
        if is_silent:
            self.silent.add(node)
            # What it said last may no longer hold, and its neighbours speak for its links.
            self._without_carrier = {port for port in self._without_carrier if port.node != node}
        else:
            self.silent.discard(node)
        self._checked_s = None

    def update(self, now: float) -> list[Row]:
        """Work out `failures`. Returns an event for each link or switch that has changed."""
        if self._checked_s is not None and now < self._checked_s + _RECHECK_S:
            return []
        self._checked_s, before = now, self.failures
        contacts = self._network.plan.routable(now, now) if self._without_carrier else []
        links = frozenset(each for each in contacts if self._has_failed(each, now))
        self.failures = Failures(
            links, frozenset(self.silent), self._dead(links, contacts), self._faded
        )
        return self._events(before, now)

    def unusable(self, contacts: list[Contact], spare_serving: bool = False) -> frozenset[Contact]:
        """Those that a new route should not take. Stations' own satellites may be spared."""
        failed, roles = self.failures.links, self._network.roles
        if not (failed or self.silent or self.failures.faded):
            return frozenset()
        # A station needs no new rule to be reached, unless it also relays.
        relays = self._network.scenario.ground.relays
        silent = {node for node in self.silent if relays or roles.is_transit(node)}
        if spare_serving:
            silent -= {each.a for each in contacts if roles.is_station(each.b)} - self.failures.dead
        shunned = silent | self.failures.faded
        return frozenset(c for c in contacts if c in failed or c.a in silent or c.b in shunned)

    def _has_failed(self, contact: Contact, now: float) -> bool:
        if self._without_carrier.isdisjoint(contact.ports):
            return False
        must_have_carrier = contact.up_s + _AFTER_UP_S < now < contact.down_s - _BEFORE_DOWN_S
        return must_have_carrier or contact in self.failures.links

    def _dead(self, failed: frozenset[Contact], contacts: list[Contact]) -> frozenset[Node]:
        suspects = self.silent & {node for each in failed for node in (each.a, each.b)}
        seen_alive = (
            own.node
            for each in (contacts if suspects else ())
            for own, far in (each.ports, each.ports[::-1])
            if far.node not in self.silent and far not in self._without_carrier
        )
        return frozenset(suspects).difference(seen_alive)

    def _events(self, before: Failures, now: float) -> list[Row]:
        names, after, rows = self._network.names, self.failures, list[Row]()
        for contact in sorted(after.links ^ before.links, key=lambda c: (c.a, c.b, c.up_s)):
            if contact in after.links or now < contact.end_s:
                state = "down" if contact in after.links else "up"
                rows.append(
                    EventRow(now, "link", f"{names[contact.a]} – {names[contact.b]}", state)
                )
        for node in sorted(after.silent ^ before.silent):
            rows.append(
                EventRow(now, "switch", names[node], "silent" if node in after.silent else "back")
            )
        for node in sorted(after.faded ^ before.faded):
            state = "faded" if node in after.faded else "clear"
            rows.append(EventRow(now, "gateway", names[node], state))
        return rows
