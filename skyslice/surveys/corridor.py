"""Cuts a large shell down to the satellites that a live run will use."""

import math
from dataclasses import dataclass

import numpy as np

from skyslice.arrays import Bools, Ints
from skyslice.errors import InputError
from skyslice.geometry.nodes import Role
from skyslice.graph import Graph
from skyslice.network import Network
from skyslice.paths import shortest_trees

#: The most switches that a live run may have, and the most with an Open vSwitch of their own.
MAX_SWITCHES, MAX_OWN_DAEMONS = 4_000, 600
#: Measured: a switch with its own daemons, shell and ports; one on the fast path that shares them;
#: and the processes of any run.
OWN_SWITCH_MB, SHARED_SWITCH_MB, RUN_MB = 14, 0.8, 600
#: The most routers that a live run may have, and what one takes with FRR's OSPF.
MAX_ROUTERS, ROUTER_MB = 250, 23
#: A run's duration counts from when it is ready, which may be this long after its clock starts.
SLACK_S = 15
#: Scenario seconds between looks at the routes, while no link changes.
_STEP_S = 10
_KEY = "constellation.corridor"


@dataclass(frozen=True)
class LiveSize:
    switches: int
    own_daemons: int
    memory_mb: int
    #: Wall seconds for which a run may last, or None if it has the whole shell.
    longest_run_s: int | None

    def __str__(self) -> str:
        size = f"A live run starts {self.switches} switches, in about {self.memory_mb:,} MB"
        if self.longest_run_s is None:
            return f"{size}."
        return f"{size}: only the corridor of satellites that {self.longest_run_s} s of routes use."


def for_live(network: Network, duration_s: float | None = None) -> Network:
    """The network itself, or without the fast path a large one's corridor, to last `duration_s`.

    The corridor's scenario lists its satellites, so `Network(scenario)` makes it again at once.
    """
    scenario = network.scenario
    settings = scenario.constellation.corridor
    if settings.satellites:
        run_length_s(network, duration_s)
    if settings.satellites or scenario.has_fast_path or network.nodes <= settings.whole_up_to:
        return network
    if network.pop_of and scenario.control.has_routers:
        raise InputError("control.protocol: a large network with gateways is too many routers")
    if network.pop_of:
        raise InputError(
            "emulation.fast_path: a large network with gateways needs it; set it to true"
        )
    horizon_s = max(settings.horizon_s, math.ceil(duration_s or 0))
    kept = _corridor(network, horizon_s)
    if kept.all():
        return network
    names = tuple(network.names[node] for node in np.flatnonzero(kept))
    settings = settings.model_copy(update={"horizon_s": horizon_s, "satellites": names})
    constellation = scenario.constellation.model_copy(update={"corridor": settings})
    return Network(scenario.model_copy(update={"constellation": constellation}))


def check_size(network: Network) -> None:
    """Refuses what `for_live` gave, if it is too large."""
    size = live_size(network)
    if network.scenario.control.has_routers and size.switches > MAX_ROUTERS:
        raise InputError(
            f"control.protocol: the scenario needs {size.switches} routers, and a live run may "
            f"have {MAX_ROUTERS}; use a smaller shell, or fewer stations and a shorter corridor"
        )
    if size.switches > MAX_SWITCHES:
        raise InputError(
            f"the scenario needs {size.switches} switches, and a live run may have {MAX_SWITCHES}"
        )
    if size.own_daemons > MAX_OWN_DAEMONS:
        has_fast_path = network.scenario.emulation.fast_path
        fix = "" if has_fast_path else f"set emulation.fast_path, lower {_KEY}.whole_up_to, or "
        raise InputError(
            f"the scenario needs {size.own_daemons} switches with daemons of their own, and a live "
            f"run may have {MAX_OWN_DAEMONS}; {fix}use fewer stations"
        )


def run_length_s(network: Network, duration_s: float | None) -> float | None:
    """How long to run what `for_live` gave. An open-ended run ends with its corridor."""
    longest_s = live_size(network).longest_run_s
    if longest_s and duration_s and duration_s > longest_s:
        raise InputError(
            f"--duration {duration_s:g}: the corridor of satellites lasts for {longest_s} s; raise "
            f"{_KEY}.horizon_s in the scenario of both the controller and the network, and leave "
            f"out {_KEY}.satellites"
        )
    return duration_s or longest_s


def live_size(network: Network) -> LiveSize:
    """What it takes to run what `for_live` gave."""
    settings = network.scenario.constellation.corridor
    longest_s = settings.horizon_s if settings.satellites else None
    shared = network.roles.transit if network.scenario.has_fast_path else 0
    own = network.nodes - shared
    own_mb = ROUTER_MB if network.scenario.control.has_routers else OWN_SWITCH_MB
    memory_mb = round(RUN_MB + own_mb * own + SHARED_SWITCH_MB * shared)
    return LiveSize(network.nodes, own, memory_mb, longest_s)


def _corridor(network: Network, horizon_s: int) -> Bools:
    """Every satellite that a station links to, or that is on a route or near a best one.

    The stations' choices are then the same as in the whole shell, and so is the contact plan.
    """
    scenario, plan = network.scenario, network.plan
    step_s = max(1, round(_STEP_S / scenario.time_scale))
    kept = _named(network)
    before = None
    for second in range(horizon_s + SLACK_S):
        contacts = plan.routable(second, second + 1)
        if contacts == before and second % step_s:
            continue
        before = contacts
        best, spare = _on_routes(network.graph_of(contacts, second + 0.5))
        kept |= _widened(network, best) | spare
        if kept.sum() + len(network.stations) > MAX_OWN_DAEMONS:
            fits = f"run for at most {second - SLACK_S} s, " if second > SLACK_S else ""
            raise InputError(
                f"{_KEY}: {horizon_s} s of routes need more than the {MAX_OWN_DAEMONS} switches "
                f"that a live run may have; {fits}lower time_scale, or use fewer stations. "
                f"The corridor lasts for {_KEY}.horizon_s or --duration, whichever is longer"
            )
    # A network needs a satellite, even while its stations see none.
    kept[0] |= not kept.any()
    return kept


def _on_routes(graph: Graph) -> Bools:
    """The satellites on the best routes between stations, and on those from any of their links."""
    stations = np.array(graph.roles.nodes(Role.STATION))
    linked = np.unique(graph.links[graph.is_ground_link, 0])
    next_hop = shortest_trees(graph, stations, once=True).next_hop
    return np.stack(
        [
            _walked(next_hop, starts)[graph.roles.span(Role.SATELLITE)]
            for starts in (stations, linked)
        ]
    )


def _walked(next_hop: Ints, starts: Ints) -> Bools:
    """The nodes on the way from any of `starts` to any tree's root."""
    seen = np.zeros(next_hop.shape, bool)
    seen[:, starts] = True
    tree, node = np.argwhere(seen).T
    while len(node):
        ahead = next_hop[tree, node]
        fresh = (ahead >= 0) & ~seen[tree, ahead.clip(0)]
        tree, node = tree[fresh], ahead[fresh]
        seen[tree, node] = True
    return np.logical_or.reduce(seen)


def _widened(network: Network, satellites: Bools) -> Bools:
    links, wide = network.sky.constellation.links, satellites.copy()
    for _ in range(network.scenario.constellation.corridor.margin_hops):
        wide[links[wide[links].any(axis=1)]] = True
    return wide


def _named(network: Network) -> Bools:
    """The satellites that the scenario's faults and link changes speak of."""
    scenario = network.scenario
    names = [name for fault in scenario.faults for name in fault.nodes]
    names += [name for change in scenario.links.changes for name in change.between]
    return np.isin(network.sky.constellation.names, names)
