"""What the controller knows to be broken: it compares port status with the contact plan."""

from skyslice.contacts.contact import Contact
from skyslice.network import Network

#: A link that has only just come up, or is about to go, may rightly be reported without carrier.
_AFTER_UP_S, _BEFORE_DOWN_S = 0.9, 0.3


class Health:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._dark: set[tuple[int, int]] = set()
        #: Contacts that should have carrier and do not.
        self.failed: frozenset[Contact] = frozenset()
        #: Switches that cannot be told anything. They may still forward by the rules they have.
        self.silent: set[int] = set()
        #: Those of them to which no neighbour still has carrier.
        self.dead: frozenset[int] = frozenset()
        self._checked_s: float | None = None

    def set_carrier(self, node: int, port: int, carrier: bool) -> None:
        (self._dark.discard if carrier else self._dark.add)((node, port))
        self._checked_s = None

    def set_silent(self, node: int, silent: bool) -> None:
        (self.silent.add if silent else self.silent.discard)(node)
        if silent:  # What it said last may no longer hold, and its neighbours speak for its links.
            self._dark = {each for each in self._dark if each[0] != node}
        self._checked_s = None

    def update(self, now: float) -> None:
        if self._checked_s is not None and now < self._checked_s + 0.5:
            return
        self._checked_s = now
        dark = self._dark
        contacts = self._network.plan.routable(now, now) if dark else []
        self.failed = frozenset(
            each
            for each in contacts
            if ((each.a, each.a_port) in dark or (each.b, each.b_port) in dark)
            and (
                each in self.failed or each.up_s + _AFTER_UP_S < now < each.down_s - _BEFORE_DOWN_S
            )
        )
        suspects = self.silent & {node for each in self.failed for node in (each.a, each.b)}
        self.dead = frozenset(suspects).difference(
            node
            for each in (contacts if suspects else ())
            for node, neighbour in ((each.a, each.b), (each.b, each.a))
            if neighbour not in self.silent and (neighbour, each.port(neighbour)) not in dark
        )

    def unusable(self, contacts: list[Contact], spare_serving: bool = False) -> frozenset[Contact]:
        """Those that a new route should not take. Stations' own satellites may be spared."""
        if not self.failed and not self.silent:
            return frozenset()
        # A station needs no new rule to be reached, unless it also relays.
        relays, satellites = self._network.scenario.ground.relays, self._network.satellites
        silent = {node for node in self.silent if relays or node < satellites}
        if spare_serving:
            silent -= {each.a for each in contacts if each.b >= satellites} - self.dead
        return frozenset(c for c in contacts if c in self.failed or c.a in silent or c.b in silent)
