"""What a user is told before a run."""

import json
from collections import Counter

from skyslice.links.weather import read_rain_file
from skyslice.network import Network
from skyslice.surveys.coverage import never_covered
from skyslice.traces import read_trace
from skyslice.workload.checks import workload_notes
from workbench.advice.inert_keys import inert_keys


def live_notes(network: Network, duration_s: float | None = None) -> list[str]:
    """What a user should know about how the scenario was read."""
    constellation, scale = network.sky.constellation, network.scenario.time_scale
    found = [*constellation.notes, *(each.note for each in network.sky.on_ground if each.note)]
    if constellation.left_out:
        found.append(f"{len(constellation.left_out)} satellites are left out; check lists them.")
    if scale != 1:
        found.append(f"Orbits run {scale:g} times faster than real time; delays and rates do not.")
    if network.scenario.control.has_routers:
        found.append(
            "The nodes are routers, and there is no controller: slices get no grants, and routing "
            "policies, chains, cells, standbys and control faults do not apply."
        )
    return (
        found
        + _file_notes(network)
        + _coverage_notes(network)
        + _beam_notes(network)
        + _inert_key_notes(network)
        + workload_notes(network, duration_s)
    )


def simulation_notes(network: Network, end_s: float) -> list[str]:
    found = [
        *network.sky.notes,
        *_file_notes(network),
        *_coverage_notes(network),
        *_beam_notes(network),
        *_inert_key_notes(network),
        *workload_notes(network, end_s, live=False),
    ]
    if network.scenario.apps:
        found.append("The scenario's apps are real programs, so only a live run has them.")
    drawn = network.scenario.random_faults
    kinds = {each.kind for each in network.scenario.faults}.union(drawn.kinds if drawn else ())
    if "controller" in kinds:
        found.append("A simulated controller never fails; its faults act only in a live run.")
    return found


def _file_notes(network: Network) -> list[str]:
    traces = dict.fromkeys(each.trace for each in network.scenario.links.changes if each.trace)
    of_traces = (note for each in traces for note in read_trace(each).notes)
    return [*network.ground_notes, *read_rain_file(network).notes, *of_traces]


def _coverage_notes(network: Network) -> list[str]:
    if not (names := never_covered(network)):
        return []
    listed = json.dumps(names, ensure_ascii=False)
    return [
        f"{len(names)} of {len(network.cells)} stations are never covered, and lose all their "
        f"traffic. To run without them, set ground.leave_out = {listed}"
    ]


def _inert_key_notes(network: Network) -> list[str]:
    return [str(each) for each in inert_keys(network)]


def _beam_notes(network: Network) -> list[str]:
    sharers = {first: n for first, n in Counter(network.beams.tolist()).items() if n > 1}
    if not sharers:
        return []
    first = network.stations[min(sharers)].name
    return [
        f"{sum(sharers.values())} stations, such as {first}, lie within a beam of another "
        f"({network.scenario.radio.beam_km:g} km), and share its pool. For many users in one "
        "place, give one station terminals."
    ]
