"""A scenario made concrete: its nodes, its contact plan, and its graph at any moment."""

import hashlib
from collections.abc import Container, Sequence
from copy import copy
from functools import cached_property, lru_cache

import numpy as np

from skyslice.addresses import station_mask
from skyslice.arrays import Bools, Ints
from skyslice.contacts.contact import Contact
from skyslice.contacts.cycle import handover_cycle
from skyslice.contacts.plan import ContactPlan
from skyslice.errors import InputError, suggest
from skyslice.geometry.build import build_constellation, build_ground
from skyslice.geometry.nodes import Node, Role, StationIndex
from skyslice.geometry.sky import Sky
from skyslice.graph import Graph
from skyslice.links.beams import beams_of
from skyslice.links.rules import LinkRules
from skyslice.scenario import Scenario
from skyslice.slices import Direction, Pair, SliceIndex


class Network:
    """Times are wall seconds on the run's clock: scenario seconds over `time_scale`."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        ground = build_ground(scenario.ground)
        segment = ground.segment
        #: The stations that have a radio.
        self.cells = ground.stations
        #: How the files of sites were read.
        self.ground_notes = ground.notes
        #: All that have hosts: the cells, and then the PoPs.
        self.stations = self.cells + segment.pops
        #: Each cell's PoP, as a station. Empty without PoPs.
        self.pop_of = [len(self.cells) + index for index in segment.pop_of]
        constellation = build_constellation(scenario.constellation, scenario.start)
        self.sky = Sky(constellation, self.cells, scenario.ground, scenario.time_scale, segment)
        self.handover_cycle = handover_cycle(scenario, constellation.start)
        #: As `Sky.positions`, for moments that several parts ask about. Do not write to it.
        self.positions = lru_cache(4)(self.sky.positions)
        self.names = self.sky.names
        self.satellites = self.sky.satellites
        self.nodes = len(self.names)
        self.roles = self.sky.roles
        self.station_nodes = np.array(self.roles.nodes(Role.STATION))
        self._stations = {station.name: index for index, station in enumerate(self.stations)}
        self._nodes = {name: node for node, name in enumerate(self.names)}
        #: How many each station has. Its first is its host, in every slice.
        users = [each.terminals or scenario.ground.terminals for each in self.cells]
        self.terminals = np.array(users + [1] * len(segment.pops))
        self.station_mask = station_mask(self.terminals.tolist(), scenario.control.has_routers)
        #: The blocks in each of a station's two pools.
        self.pool_blocks = np.full(len(self.cells), scenario.slicing.resource_blocks)
        for name, blocks in scenario.slicing.pools.items():
            self.pool_blocks[self.cell_index(name, "slicing.pools")] = blocks
        self.link_rules = LinkRules(scenario.links, self.roles, self.node)

    @cached_property
    def plan(self) -> ContactPlan:
        antennas = self.scenario.ground.antennas
        if antennas == "unlimited":
            raise InputError(
                'ground.antennas: "unlimited" has no handovers to plan; give a number, such as 4'
            )
        return ContactPlan(self.sky, self.scenario.handover, antennas, self.handover_cycle)

    def with_seed(self, seed: int) -> "Network":
        """The same orbits and contact plan, which is worked out once, with other draws."""
        if self.scenario.ground.antennas != "unlimited":
            _ = self.plan
        other = copy(self)
        other.scenario = self.scenario.model_copy(update={"seed": seed})
        return other

    @cached_property
    def beams(self) -> Ints:
        """For each station, the first of those with which it shares a beam, and so a pool."""
        return beams_of(self.sky.sites, self.scenario.radio.beam_km)

    @cached_property
    def chained_pairs(self) -> dict[SliceIndex, Pair]:
        """For each slice with a chain, its two stations. They talk through it or not at all."""
        return {
            index: Pair(
                index,
                self.station_index(chain.source, f"slices.{index}.chain.source"),
                self.station_index(chain.destination, f"slices.{index}.chain.destination"),
            )
            for index, each in enumerate(self.scenario.slices)
            if (chain := each.chain)
        }

    def is_chained(self, pair: Pair) -> bool:
        chained = self.chained_pairs.get(pair.slice)
        return chained is not None and pair in (chained, chained.reverse)

    @property
    def pool_shape(self) -> tuple[int, int, int]:
        """The shape of every array about slicing, which a `PoolSlice` indexes."""
        return len(self.cells), len(Direction), len(self.scenario.slices)

    def pool_names(self) -> list[tuple[str, str, str]]:
        """Station, direction and slice, for each entry of such an array once it is flattened."""
        return [
            (station.name, direction.label, each.name)
            for station in self.cells
            for direction in Direction
            for each in self.scenario.slices
        ]

    def cells_except(self, nodes: Container[Node]) -> Bools:
        """For each cell, whether its node is not among these."""
        return np.array([node not in nodes for node in self.roles.cell_nodes])

    @cached_property
    def talks(self) -> Bools:
        """By source and destination, the stations that can reach each other."""
        if not self.pop_of:
            return ~np.eye(len(self.stations), dtype=bool)
        talks = np.zeros((len(self.stations),) * 2, bool)
        talks[range(len(self.cells)), self.pop_of] = True
        return talks | talks.T

    def why_apart(self, source: StationIndex, destination: StationIndex) -> str:
        """For two different stations that do not talk."""
        names = self.stations[source].name, self.stations[destination].name
        return f"{names[0]} cannot reach {names[1]}; traffic runs between a station and its own PoP"

    @property
    def station_names(self) -> dict[str, list[str]]:
        """As a record notes them."""
        names = [each.name for each in self.stations]
        return {"stations": names[: len(self.cells)], "pops": names[len(self.cells) :]}

    def pair_names(self, pair: Pair) -> tuple[str, str, str]:
        """Slice, source and destination."""
        source, destination = self.stations[pair.source], self.stations[pair.destination]
        return self.scenario.slices[pair.slice].name, source.name, destination.name

    def station_index(self, name: str, place: str) -> StationIndex:
        """A station's place among the stations. `place` is the key to blame if there is none."""
        if name not in self._stations:
            raise InputError(f"{place}: no station {name!r}; {suggest(name, self._stations)}")
        return self._stations[name]

    def cell_index(self, name: str, place: str) -> StationIndex:
        if (index := self.station_index(name, place)) >= len(self.cells):
            raise InputError(f"{place}: {name} is a PoP, which has no radio")
        return index

    def node(self, name: str, place: str) -> Node:
        """The node of a satellite or a station."""
        if name not in self._nodes:
            hint = suggest(name, self._nodes)
            raise InputError(f"{place}: no satellite or station {name!r}; {hint}")
        return self._nodes[name]

    def check_link(self, a: Node, b: Node, place: str) -> None:
        """Refuse two nodes that no link can ever join."""
        a, b = sorted((a, b))
        if self.roles.is_station(a):
            raise InputError(f"{place}: no link joins two stations; name a satellite for one end")
        if self.roles.is_gateway(a) != self.roles.is_pop(b):
            raise InputError(f"{place}: a fibre joins a gateway and a PoP, and no other link does")
        lasers = self.sky.constellation.links
        if self.roles.is_satellite(b) and not (lasers == (a, b)).all(axis=1).any():
            beside = [node for node in lasers[(lasers == a).any(axis=1)].flat if node != a]
            raise InputError(
                f"{place}: no laser joins {self.names[a]} and {self.names[b]}; {self.names[a]} "
                f"links to {', '.join(self.names[node] for node in beside) or 'none'}"
            )

    def graph(self, start_s: float, end_s: float | None = None) -> Graph:
        """The links that routes may use at a moment, or for the whole of an interval."""
        end_s = start_s if end_s is None else end_s
        if self.scenario.ground.antennas != "unlimited":
            return self.graph_of(self.plan.routable(start_s, end_s), (start_s + end_s) / 2)
        return self.unlimited_graph(start_s, end_s)

    def unlimited_graph(self, start_s: float, end_s: float) -> Graph:
        """As `graph`, if each station had a link to every satellite in sight."""
        links = self.sky.links_in_sight(np.unique([start_s, end_s]))
        if self.pop_of:
            planned = self.plan.routable(start_s, end_s)
            onward = [
                (c.a, c.b)
                for c in planned
                if not self.roles.is_satellite(c.b) and not self.roles.is_cell(c.b)
            ]
            links = np.concatenate([links, onward])
        return self.graph_of_links(links, (start_s + end_s) / 2)

    def graph_of(self, contacts: Sequence[Contact], t_s: float) -> Graph:
        """A graph whose rows are these contacts, with the delays of one moment."""
        links = np.array([(each.a, each.b) for each in contacts], dtype=np.int64)
        return self.graph_of_links(links.reshape(-1, 2), t_s)

    def graph_of_links(self, links: Ints, t_s: float) -> Graph:
        rate_bps = 1e6 * self.link_rules.setting("rate_mbps", links, t_s)
        delay_s = self.sky.propagation_s(self.positions(max(0.0, t_s)), links[:, 0], links[:, 1])
        relays = self.scenario.ground.relays
        return Graph(self.nodes, self.roles.transit, links, delay_s, rate_bps, relays)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two scenarios just when they have the same plan, ports, hosts and standbys."""
        scenario = self.scenario
        constellation = self.sky.constellation
        parts = (
            np.round(self.sky.positions(0)).astype(int).tolist(),
            np.round(self.sky.positions(1000)).astype(int).tolist(),
            constellation.links.tolist(),
            constellation.cutoff_deg.tolist(),
            scenario.ground.model_dump_json(exclude={"stations", "gateways", "pops", "leave_out"}),
            scenario.handover.model_dump_json(exclude={"hints"}),
            [each.name for each in scenario.slices],
            self.terminals.tolist(),
            self.pop_of,
            self.handover_cycle,
            *scenario.control.standbys,
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
