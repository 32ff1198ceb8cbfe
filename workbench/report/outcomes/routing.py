"""Each slice's router against the shortest path, going by the path probes."""

from collections.abc import Iterator

import numpy as np

from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.scenario.schema import BASE_ROUTING
from workbench.report.outcomes.outcome import Cost, Help, Outcome, protocol_of, slices_of, weigh
from workbench.run import Run

#: Path probes take the slices in turn, between the same pairs, and skip the radio's queues.
_PROBES = """
    SELECT slice, count(DISTINCT path), avg(rtt_ms), avg(lost NOTNULL) FROM probes
    WHERE kind = 'path' GROUP BY 1 HAVING count(rtt_ms)
"""
_FALLBACKS = (
    "SELECT total(detail) FROM events WHERE kind = 'shortest_path_fallbacks' AND subject = ?"
)
_SAMPLED = 40


def routing_outcomes(run: Run, network: Network | None) -> Iterator[Outcome]:
    measured = {name: figures for name, *figures in run.rows(_PROBES)}
    has_routers = protocol_of(run) != "openflow"
    plain = [
        each["name"]
        for each in slices_of(run)
        if each["routing"] == BASE_ROUTING and not each.get("chain") and each["name"] in measured
    ]
    for each in slices_of(run):
        name, policy = each["name"], protocol_of(run) if has_routers else each["routing"]
        if policy == BASE_ROUTING:
            continue
        if name not in measured:
            yield Outcome("Routing", policy, name, Help.UNKNOWN, "", "No path probe came back.")
            continue
        paths, rtt_ms, lost = measured[name]
        text = f"Its probes took {paths} paths and {rtt_ms:.1f} ms, and {lost:.2%} were lost"
        if plain and not has_routers:
            _, plain_ms, plain_lost = measured[plain[0]]
            found = weigh(Cost(rtt_ms, plain_ms), Cost(lost, plain_lost, 0.002))
            baseline = f"{BASE_ROUTING}, as {plain[0]} took it beside this slice"
            text += f", against {plain_ms:.1f} ms and {plain_lost:.2%}."
        elif network and (stretch := _stretch(run, network, name)):
            # No route can beat that, and none is known to do as well under this load.
            is_level = weigh(Cost(stretch, 1), Cost(lost, 0, 0.002)) is Help.LEVEL
            found, baseline = Help.LEVEL if is_level else Help.UNKNOWN, "light on the shortest path"
            text += f"; that is {stretch:.2f} times as long. No slice took {BASE_ROUTING}."
        else:
            found, baseline, text = Help.UNKNOWN, "", f"{text}."
        if left := run.rows(_FALLBACKS, policy)[0][0]:
            text += f" It left {left:.0f} routes to the shortest path."
        yield Outcome("Routing", policy, name, found, baseline, text)


def _stretch(run: Run, network: Network, name: str) -> float | None:
    """Some of the probes' round trips, over light's on the shortest path at their moments."""
    probes = run.rows(
        "SELECT t_s, source, destination, rtt_ms FROM probes "
        "WHERE kind = 'path' AND slice = ? AND rtt_ms NOTNULL ORDER BY t_s",
        name,
    )
    measured_ms, least_ms = 0.0, 0.0
    for t_s, source, destination, rtt_ms in probes[:: max(1, len(probes) // _SAMPLED)]:
        a, b = (network.node(end, "probes") for end in (source, destination))
        light_s = shortest_trees(network.graph(t_s), np.array([a]), once=True).delay_s[0, b]
        if np.isfinite(light_s):
            measured_ms, least_ms = measured_ms + rtt_ms, least_ms + 2e3 * light_s
    return measured_ms / least_ms if least_ms else None
