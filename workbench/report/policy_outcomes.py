"""What each of a run's policies did, in a sentence, from the record."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from workbench.run import Run


class PolicyOutcome(NamedTuple):
    job: str
    policy: str
    #: The slice, station or pools that it acted on.
    subject: str
    text: str


def policy_outcomes(run: Run) -> list[PolicyOutcome]:
    """A policy that left nothing in the record has none."""
    return [
        outcome
        for part in (_slicing, _routing, _congestion, _cells, _chains)
        for outcome in part(run)
    ]


def _slices(run: Run) -> list[dict[str, Any]]:
    return run.facts["scenario"]["slices"]


def _slicing(run: Run) -> Iterator[PolicyOutcome]:
    query = (
        "SELECT allocator, shadow, avg(blocks), avg(peak_blocks), "
        "avg(violated) FILTER (WHERE NOT idle) FROM windows GROUP BY 2, 1"
    )
    count, slicing = len(run.slices), run.facts["scenario"]["slicing"]
    pool = "each pool's" if slicing.get("pools") else slicing["resource_blocks"]
    for name, shadow, blocks, peak, violated in run.rows(query):
        text = (
            f"{'Would have given' if shadow else 'Gave'} {count * blocks:.3g} of {pool} blocks for "
            f"a peak demand of {count * peak:.3g}; "
        )
        if violated is None:
            text += "no slice had traffic."
        else:
            text += f"{violated:.1%} of the windows of slices with traffic fell short."
        yield PolicyOutcome("Slicing", name, "in shadow" if shadow else "every pool", text)


def _routing(run: Run) -> Iterator[PolicyOutcome]:
    """Path probes show the ways that a slice's packets took."""
    query = (
        "SELECT slice, count(DISTINCT path), avg(geometric_ms), sum(lost NOTNULL), count(*) "
        "FROM probes WHERE kind = 'path' GROUP BY 1"
    )
    measured = {name: figures for name, *figures in run.rows(query) if figures[0]}
    fallbacks = "SELECT total(detail) FROM events WHERE kind = ? AND subject = ?"
    protocol = run.facts["scenario"].get("control", {}).get("protocol", "openflow")
    for each in _slices(run):
        if each["name"] in measured:
            paths, light_ms, lost, probes = measured[each["name"]]
            text = (
                f"Its probes took {paths} paths, of {light_ms:.1f} ms there and back on average; "
                f"{lost} of {probes} were lost."
            )
            if left := run.rows(fallbacks, "shortest_path_fallbacks", each["routing"])[0][0]:
                text += f" The policy left {left:.0f} routes to the shortest path."
            policy = each["routing"] if protocol == "openflow" else protocol
            yield PolicyOutcome("Routing", policy, each["name"], text)


def _congestion(run: Run) -> Iterator[PolicyOutcome]:
    """Only a live run has the kernel's TCP."""
    query = (
        "SELECT count(*), sum(completed), total(received_bytes), avg(throughput_bps), "
        "avg(mean_rtt_ms), total(retransmissions) FROM flow_results "
        "WHERE protocol = 'tcp' AND slice = ? AND mean_rtt_ms NOTNULL"
    )
    for each in _slices(run) if run.facts["engine"] == "live" else ():
        ((flows, completed, size, rate_bps, rtt_ms, resent),) = run.rows(query, each["name"])
        names = {name for place in (each, *each["traffic"]) if (name := place.get("congestion"))}
        if flows and names:
            text = (
                f"{flows} TCP flows ({completed} completed) carried {size / 1e6:.3g} MB at "
                f"{rate_bps / 1e6:.3g} Mbit/s each. Their round trip was {rtt_ms:.1f} ms, and they "
                f"sent {resent:.0f} segments again."
            )
            yield PolicyOutcome("Congestion", ", ".join(sorted(names)), each["name"], text)


def _cells(run: Run) -> Iterator[PolicyOutcome]:
    query = (
        "SELECT avg(efficiency), avg(efficiency_without_surface), avg(unmet_users > 0) FROM cells "
        "WHERE station = ? GROUP BY station"
    )
    for cell in run.facts["scenario"]["cells"]:
        for efficiency, without, unmet in run.rows(query, cell["station"]):
            text = (
                f"A slice's users got {efficiency:.3g} bit/s/Hz, against {without:.3g} with the "
                f"surface off; in {unmet:.1%} of the slices' windows one was below its minimum."
            )
            yield PolicyOutcome("Surface", cell["policy"], cell["station"], text)


def _chains(run: Run) -> Iterator[PolicyOutcome]:
    moves = (
        "SELECT detail FROM events WHERE kind IN ('placement', 'migration') AND subject = ? "
        "ORDER BY t_s"
    )
    passed = (
        "SELECT kind, total(packets_out), total(packets_in) FROM functions WHERE slice = ? "
        "GROUP BY position ORDER BY position"
    )
    for name in run.slices:
        if places := [each for (each,) in run.rows(moves, name)]:
            text = f"Placed it on {places[0]}."
            if places[1:]:
                text += f" Moves: {len(places) - 1}, the last to {places[-1]}."
            for kind, out, taken in run.rows(passed, name):
                text += f" The {kind} passed {out:.0f} of {taken:.0f} packets."
            yield PolicyOutcome("Chain", run.facts["scenario"]["chaining"]["placer"], name, text)
