"""`skyslice paths`: the least-delay path between every two stations at one moment."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skyslice.errors import InputError, blaming
from workbench.cli.options import Overrides, ScenarioName
from workbench.engines import open_network

if TYPE_CHECKING:
    from skyslice.graph import Graph
    from skyslice.network import Network

HEADER = ("source", "destination", "rtt_ms", "hops", "path")
MAX_AT_S = 14 * 86_400
#: Wall seconds of contact plan that are worked out between updates of the progress bar.
PLAN_STEP_S = 64


def command(
    scenario: ScenarioName = "default",
    at: Annotated[float, typer.Option(metavar="S", help="Scenario seconds after the start.")] = 0,
    graphml: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write that moment's topology.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Print the least-delay path between every two stations, or to each one's PoP, as CSV.

    A pair with no path has empty rtt_ms, hops and path.
    """

    from skyslice.files.writing import write_csv

    if not 0 <= at <= MAX_AT_S:
        raise InputError(f"--at {at:g}: give scenario seconds from 0 to {MAX_AT_S} (14 days)")
    network = open_network(scenario, overrides)
    for note in network.sky.notes:
        print(note, file=sys.stderr)
    t_s = at / network.scenario.time_scale
    with blaming(scenario):
        graph = _graph_at(network, t_s)
    if graphml:
        from skyslice.geometry.graphml import write_graphml

        write_graphml(graphml, network.sky, graph, t_s)
    rows = list(_rows(network, graph))
    write_csv(typer.get_text_stream("stdout", encoding="utf-8"), HEADER, rows)
    if cut := sum(not path for *_, path in rows):
        linked = set(graph.links.ravel().tolist())
        alone = [network.names[node] for node in network.station_nodes if node not in linked]
        why = f"; no satellite serves {', '.join(alone):.300}" if alone else ""
        print(f"Pairs with no path at {at:g} s: {cut}{why}", file=sys.stderr)


def _graph_at(network: "Network", t_s: float) -> "Graph":
    """Which satellite a station holds depends on every handover before, so those are planned."""
    steps = range(0, int(t_s), PLAN_STEP_S)
    if len(steps) > 1 and network.scenario.ground.antennas != "unlimited":
        from workbench.cli.progress_bar import tracked

        for step_s in tracked(steps, "Planning"):
            network.plan.routable(step_s, step_s)
    return network.graph(t_s)


def _rows(network: "Network", graph: "Graph") -> Iterator[tuple[object, ...]]:
    from skyslice.surveys.round_trips import round_trips

    for source, destination, rtt_s, path in round_trips(network, graph):
        ends = network.stations[source].name, network.stations[destination].name
        if path:
            names = " > ".join(network.names[node] for node in path)
            yield *ends, round(1000 * rtt_s, 5), len(path) - 1, names
        else:
            yield *ends, "", "", ""
