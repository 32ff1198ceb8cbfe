"""Makes the feeder links, between gateways and the satellites that need one."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.contacts.contact import Contact
from skyslice.contacts.cycle import Cycle
from skyslice.contacts.fibres import Fibres
from skyslice.geometry.earth import great_circle_km
from skyslice.geometry.nodes import Node, Role
from skyslice.geometry.sky import Sky

#: A satellite that serves a station links to this many gateways, so that one can stand in.
FEEDERS = 2
#: Scenario seconds between choices, unless the stations' own cycle is as short.
PERIOD_S = 15

_Link = tuple[Node, Node]


def feeder_cycle(stations: Cycle | None, time_scale: float, guard_s: float) -> Cycle:
    every_s = max(round(PERIOD_S / time_scale), math.ceil(2 * guard_s) + 1)
    return stations if stations and stations.every_s <= every_s else Cycle(every_s)


class GatewayView:
    """Which satellites each gateway can use for the whole of some time."""

    def __init__(self, sky: Sky, guard_s: float) -> None:
        self._sky = Sky(sky.constellation, sky.segment.gateways, sky.ground, sky.time_scale)
        self._first, self._guard_s = sky.roles.nodes(Role.GATEWAY).start, guard_s

    def ranges_km(self, gateways: Ints, start_s: float, end_s: float) -> Floats:
        """In the middle of it, shape (gateways, satellites). Infinite if ever out of sight."""
        times = [max(0, start_s - self._guard_s), (start_s + end_s) / 2, end_s + self._guard_s]
        orbits, rows = self._sky.orbits(np.array(times)), gateways - self._first
        is_seen = self._sky.ground_margin(orbits).min(axis=0)[rows] > 0
        ranges_km = np.linalg.norm(orbits[1] - self._sky.sites[rows, None], axis=-1)
        return np.where(is_seen, ranges_km, np.inf)


class FeederScheduler:
    """Links are chosen for one period at a time, and a new one is made before an old one breaks.

    A satellite that serves a station takes the gateways with the least delay to that station's PoP.
    Half of a landing gateway's antennas also take the satellites nearest to it.
    """

    def __init__(
        self, sky: Sky, fibres: Fibres, cycle: Cycle, guard_s: float, satellite_ports: range
    ) -> None:
        self._sky, self._fibres, self._guard_s = sky, fibres, guard_s
        self.cycle = cycle
        self._view = GatewayView(sky, guard_s)
        self._ports = {True: satellite_ports, False: range(1, sky.ground.gateway_antennas + 1)}
        self._next_s = 0
        self._serving: list[Contact] = []
        self._held: dict[_Link, Contact] = {}
        self._last_on_port: dict[tuple[Node, int], Contact] = {}

    def advance(self, until_s: float, serving: Iterable[Contact]) -> list[Contact]:
        """`serving` are stations' new contacts, up to a period after `until_s`."""
        self._serving += serving
        made = []
        while (start_s := self._next_s) < until_s:
            self._next_s = end_s = self.cycle.next_s(start_s + 1)
            self._serving = [each for each in self._serving if each.end_s > start_s]
            held, self._held = self._held, {}
            wanted = dict.fromkeys(self._wanted(start_s, end_s, held))
            for link in sorted(wanted, key=lambda link: link not in held):
                if not (contact := held.get(link)) and (contact := self._link(link, start_s)):
                    made.append(contact)
                if contact:
                    contact.end_s, contact.down_s = end_s, end_s + self._guard_s
                    self._held[link] = contact
        return made

    def _wanted(self, start_s: int, end_s: int, held: dict[_Link, Contact]) -> Iterator[_Link]:
        """In order of need."""
        sky, fibres = self._sky, self._fibres
        positions, firsts, seconds, landings = sky.positions(0), [], [], []
        for pop, gateways in fibres.wired.items():
            ranges_km = self._view.ranges_km(gateways, start_s, end_s)
            fibre_km = sky.ground.fibre_stretch * great_circle_km(
                positions[gateways], positions[pop]
            )
            for satellite in self._serving_for(pop, end_s):
                # Light takes half as long again in fibre.
                best = gateways[_least(ranges_km[:, satellite] + 1.5 * fibre_km, FEEDERS)].tolist()
                firsts += [(satellite, gateway) for gateway in best[:1]]
                seconds += [(satellite, gateway) for gateway in best[1:]]
            for row in np.flatnonzero(np.isin(gateways, fibres.landing[pop])).tolist():
                gateway = gateways.item(row)
                # It keeps a satellite for as long as it can.
                ranges_km[row, [a for a, b in held if b == gateway]] /= 1000
                nearest = _least(ranges_km[row], max(1, sky.ground.gateway_antennas // 2 - 1))
                landings += [(satellite, gateway) for satellite in nearest]
        yield from (*firsts, *seconds, *landings)

    def _serving_for(self, pop: Node, before_s: int) -> list[Node]:
        roles, pop_of = self._sky.roles, self._sky.segment.pop_of
        return sorted(
            {
                each.a
                for each in self._serving
                if each.start_s < before_s
                and roles.station_node(roles.cells + pop_of[roles.station_at(each.b)]) == pop
            }
        )

    def _link(self, link: _Link, start_s: int) -> Contact | None:
        """A new contact, if both ends have a port to spare."""
        up_s = start_s - self._guard_s if start_s else -math.inf
        satellite_port, antenna = (self._free_port(node, up_s) for node in link)
        if satellite_port is None or antenna is None:
            return None
        contact = Contact(*link, satellite_port, antenna, up_s, math.inf, start_s, math.inf)
        self._last_on_port |= dict.fromkeys(contact.ports, contact)
        return contact

    def _free_port(self, node: Node, t_s: float) -> int | None:
        for port in self._ports[self._sky.roles.is_satellite(node)]:
            if (last := self._last_on_port.get((node, port))) is None or last.down_s <= t_s:
                return port
        return None


def _least(values: Floats, count: int) -> list[int]:
    """Where the least finite values are, in order."""
    order = np.argsort(values, kind="stable")[:count]
    return order[np.isfinite(values[order])].tolist()
