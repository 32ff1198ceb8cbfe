"""The placer against the least-loaded rule, both by the queueing model at the planned load."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from policies.chaining import ScenarioChains
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.record.store import open_record, span_s
from workbench.dashboard.nodes import Nodes
from workbench.report.outcomes.outcome import Cost, Help, Outcome, slices_of, weigh
from workbench.run import Run

_BASELINE, _MOMENTS = "least-loaded", 5
_MOVES = (
    "SELECT t_s, subject, detail FROM events WHERE kind IN ('placement', 'migration') ORDER BY 1"
)
_PASSED = (
    "SELECT kind, total(packets_out), total(packets_in) FROM functions WHERE slice = ? "
    "GROUP BY position ORDER BY position"
)
_Move = tuple[float, str, str]


def chain_outcomes(run: Run, network: Network | None) -> Iterator[Outcome]:
    placer, moves = run.facts["scenario"]["chaining"]["placer"], run.rows(_MOVES)
    delays_s = _delays_s(run, network, moves) if network and moves else {}
    for index, each in enumerate(slices_of(run)):
        head = "Chain", placer, (name := each["name"])
        if not (places := [detail for _, subject, detail in moves if subject == name]):
            if each.get("chain"):
                is_packets = run.facts["engine"] == "packet"
                found = Help.NOT_SIMULATED if is_packets else Help.UNKNOWN
                yield Outcome(*head, found, "", "The chain was not placed.")
            continue
        text, found = f"Placed it on {places[0]}.", Help.UNKNOWN
        if places[1:]:
            text += f" Moves: {len(places) - 1}, the last to {places[-1]}."
        if index in delays_s:
            own_ms, baseline_ms = 1e3 * np.mean(delays_s[index], axis=0)
            text += f" By the model it took {own_ms:.1f} ms one way, against {baseline_ms:.1f}."
            found = weigh(Cost(own_ms, baseline_ms))
        for kind, out, taken in run.rows(_PASSED, name):
            text += f" The {kind} passed {out:.0f} of {taken:.0f} packets."
        found = Help.BASELINE if placer == _BASELINE else found
        yield Outcome(*head, found, f"{_BASELINE}, placing afresh at {_MOMENTS} moments", text)


def _delays_s(
    run: Run, network: Network, moves: list[_Move]
) -> dict[int, list[tuple[float, float]]]:
    """By slice, at each moment: the delay where its functions ran, and where the rule puts them."""
    with open_record(run.folder) as record:
        moments_s = np.linspace(moves[0][0], span_s(record)[1], _MOMENTS + 1)[1:]
    chains, nodes = ScenarioChains(network, _BASELINE), Nodes(network.names)
    delays_s = defaultdict(list)
    for t_s in moments_s:
        current = {
            run.slices.index(name): tuple(nodes.split(detail, " > "))
            for moved_s, name, detail in moves
            if moved_s <= t_s
        }
        indices, problem = chains.problem(graph := network.graph(t_s), current)
        # A moment at which a chain has no place, or does not fit, says nothing.
        with suppress(InputError):
            if problem and current.keys() >= set(indices):
                own = problem.explain(problem.decide([current[index] for index in indices]))
                placed = chains.place(graph, {}, {})
                for index, delay in zip(indices, own, strict=True):
                    delays_s[index].append((delay.total_s, placed[index].delay.total_s))
    return dict(delays_s)
