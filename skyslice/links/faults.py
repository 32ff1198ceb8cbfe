"""Which faults a scenario has, and which of them hold at a moment."""

import heapq
import math
import random
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, get_args

from skyslice.contacts.contact import Contact
from skyslice.control.sites import controller_nodes
from skyslice.errors import InputError
from skyslice.geometry.nodes import Node, Role
from skyslice.links.attenuation import Rain, load_models
from skyslice.links.weather import rain_changes, rain_site
from skyslice.network import Network
from skyslice.record.rows import EventRow
from skyslice.scenario.faults import ControllerEffect, Fault, RandomFaults

#: A fault is remembered for this long after it heals, as lost probes are explained late.
_REMEMBERED_S = 120.0

_Key = tuple[str, frozenset[int]]


class FaultSpan(NamedTuple):
    kind: str
    nodes: frozenset[int]
    start_s: float
    #: Infinite while it holds.
    end_s: float


class Faults:
    """The faults of the scenario, and those made by hand. `advance` brings it up to a time."""

    def __init__(self, network: Network) -> None:
        self._network = network
        scenario = network.scenario
        for index, fault in enumerate(scenario.faults):
            self._key(fault, f"faults.{index}.nodes")
        timed = sorted(scenario.faults, key=lambda fault: fault.at_s)
        drawn = _draw(network, scenario.random_faults) if scenario.random_faults else ()
        self._coming = heapq.merge(timed, drawn, key=lambda fault: fault.at_s)
        self._next = next(self._coming, None)
        #: For each fault that holds: when it ends, and its settings.
        self._active: dict[_Key, tuple[float, Fault]] = {}
        self._forecast = deque(rain_changes(network))
        self._weather: dict[Node, Rain] = {}
        #: The faults that hold, or lately did. Replaced on a change, so any thread may read it.
        self.recent: tuple[FaultSpan, ...] = ()

    def advance(self, now: float) -> list[EventRow]:
        """Returns an event for each fault that has started or healed, and each change of rain."""
        rows: list[EventRow] = []
        while self._forecast and self._forecast[0].at_s <= now:
            _, node, mm_h = self._forecast.popleft()
            if mm_h != self._weather.get(node, Rain()).mm_h:
                self._weather[node] = Rain(mm_h)
                rows.append(EventRow(now, "rain", self._network.names[node], f"{mm_h:g} mm/h"))
        while self._next and self._next.at_s <= now:
            rows += self.start(self._next, now)
            self._next = next(self._coming, None)
        for key in [key for key, (end_s, _) in self._active.items() if end_s <= now]:
            del self._active[key]
            rows.append(self._healed(now, key))
        return rows

    def start(self, fault: Fault, now: float) -> list[EventRow]:
        key, end_s = self._key(fault, fault.kind), now + (fault.duration_s or math.inf)
        already = self._active.get(key)
        self._active[key] = max(end_s, already[0] if already else 0), fault
        if already:
            return []
        self.recent += (FaultSpan(*key, now, math.inf),)
        return [self._event(now, "fault", key)]

    def heal(self, fault: Fault, now: float) -> list[EventRow]:
        if self._active.pop(key := self._key(fault, fault.kind), None) is None:
            raise InputError(f"there is no {fault.kind} fault on {' – '.join(fault.nodes)} to heal")
        return [self._healed(now, key)]

    def nodes(self, kind: str) -> set[int]:
        return {node for each, nodes in self._active if each == kind for node in nodes}

    def silent(self) -> frozenset[Node]:
        """The nodes that the controller cannot reach."""
        return frozenset(self.nodes("satellite") | self.nodes("control"))

    def controllers(self) -> dict[Node, ControllerEffect]:
        """What is being done to the controllers that have a fault, by their stations."""
        return {
            min(nodes): fault.effect
            for (kind, nodes), (_, fault) in self._active.items()
            if kind == "controller"
        }

    def working(self, contacts: list[Contact]) -> list[Contact]:
        """The contacts that no fault has taken down."""
        return [each for each in contacts if self.spares(each.a, each.b)] if self else contacts

    def spares(self, a: Node, b: Node) -> bool:
        """Whether the link between two nodes, and both of them, are whole."""
        harms = (
            ("link", frozenset((a, b))),
            ("satellite", frozenset([a])),
            ("satellite", frozenset([b])),
        )
        return self._active.keys().isdisjoint(harms)

    def rain(self) -> dict[Node, Rain]:
        """Where it rains. While a fault holds, its rain takes the place of the weather's."""
        faults = {
            min(nodes): Rain(fault.rain_mm_h) if fault.rain_mm_h else Rain(fade_db=fault.fade_db)
            for (kind, nodes), (_, fault) in self._active.items()
            if kind == "rain"
        }
        return {node: rain for node, rain in self._weather.items() if rain.mm_h} | faults

    def __bool__(self) -> bool:
        return bool(self._active)

    def _healed(self, now: float, key: _Key) -> EventRow:
        self.recent = tuple(
            each._replace(end_s=min(each.end_s, now)) if (each.kind, each.nodes) == key else each
            for each in self.recent
            if now < each.end_s + _REMEMBERED_S
        )
        return self._event(now, "healed", key)

    def _event(self, now: float, what: str, key: _Key) -> EventRow:
        names = " – ".join(self._network.names[node] for node in sorted(key[1]))
        return EventRow(now, what, names, key[0])

    def _key(self, fault: Fault, place: str) -> _Key:
        network = self._network
        nodes = sorted(network.node(name, place) for name in fault.nodes)
        if fault.kind == "rain":
            rain_site(network, fault.nodes[0], place)
            if fault.rain_mm_h:
                load_models(place)
        elif fault.kind == "controller":
            if nodes[0] not in (sites := controller_nodes(network)):
                names = ", ".join(network.names[node] for node in sites)
                raise InputError(
                    f"{place}: {fault.nodes[0]} has no controller; choose from {names}"
                )
        elif fault.kind != "control" and network.roles.is_station(nodes[0]):
            raise InputError(f"{place}: a {fault.kind} fault needs a satellite, not only stations")
        elif fault.kind == "link":
            network.check_link(nodes[0], nodes[1], place)
        return fault.kind, frozenset(nodes)


def _draw(network: Network, settings: RandomFaults) -> Iterator[Fault]:
    draw, t_s = random.Random(f"{network.scenario.seed} faults"), 0.0
    targets = {
        "link": network.sky.constellation.links.tolist(),
        "satellite": [[node] for node in network.roles.nodes(Role.SATELLITE)],
        "rain": [[node] for node in network.roles.cell_nodes],
        "control": [[node] for node in range(network.nodes)],
        "controller": [[node] for node in controller_nodes(network)],
    }
    while kinds := [kind for kind in settings.kinds if targets[kind]]:
        t_s += draw.expovariate(settings.per_minute / 60)
        kind = draw.choice(kinds)
        nodes = tuple(network.names[node] for node in draw.choice(targets[kind]))
        duration_s = 0.5 + draw.expovariate(1 / settings.mean_duration_s)
        effect: ControllerEffect = "kill"
        if kind == "controller":
            effect = draw.choice(get_args(ControllerEffect))
        yield Fault.model_construct(
            kind=kind, nodes=nodes, at_s=t_s, duration_s=duration_s, effect=effect
        )
