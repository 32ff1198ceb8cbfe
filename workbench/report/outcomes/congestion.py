"""Each slice's congestion control against the kernel's own, where the run had flows of both."""

from collections.abc import Iterator
from typing import NamedTuple

from workbench.report.outcomes.outcome import Cost, Help, Outcome, slices_of, weigh
from workbench.run import Run

_FLOWS = """
    WITH light AS (
        SELECT min(source, destination) AS a, max(source, destination) AS b,
            avg(geometric_ms) AS light_ms
        FROM probes GROUP BY 1, 2
    )
    SELECT slice, count(*), avg(throughput_bps) / 1e6, avg(mean_rtt_ms - coalesce(light_ms, 0)),
        total(lost_segments) / max(total(sent_segments), 1)
    FROM flow_results
        LEFT JOIN light ON a = min(source, destination) AND b = max(source, destination)
    WHERE protocol = 'tcp' AND mean_rtt_ms NOTNULL GROUP BY 1
"""


class _Flows(NamedTuple):
    number: int
    mbps: float
    beyond_light_ms: float
    lost: float

    def __str__(self) -> str:
        return (
            f"{self.number} TCP flows had {self.mbps:.3g} Mbit/s each, {self.beyond_light_ms:.0f} "
            f"ms beyond light time, and {self.lost:.1%} of their segments lost"
        )


def congestion_outcomes(run: Run) -> Iterator[Outcome]:
    """Slices have grants of their own, so only waits and losses are weighed."""
    chosen = {
        each["name"]: {x for place in (each, *each["traffic"]) if (x := place.get("congestion"))}
        for each in slices_of(run)
    }
    is_live = run.facts["engine"] == "live"
    flows = {name: _Flows(*figures) for name, *figures in run.rows(_FLOWS)} if is_live else {}
    plain = next((name for name in flows if not chosen[name]), None)
    for name, controls in ((name, controls) for name, controls in chosen.items() if controls):
        head = "Congestion", ", ".join(sorted(controls)), name
        if not is_live:
            yield Outcome(*head, Help.NOT_SIMULATED, "", "Only a live run has the kernel's TCP.")
        elif name not in flows:
            yield Outcome(*head, Help.UNKNOWN, "", "None of its TCP flows has ended.")
        elif plain is None:
            text = (
                f"{flows[name]}. No flow had the kernel's own; to compare, run again with "
                f"slices.{name}.congestion set to cubic, and report both runs."
            )
            yield Outcome(*head, Help.UNKNOWN, "the kernel's TCP", text)
        else:
            own, other = flows[name], flows[plain]
            found = weigh(
                Cost(own.beyond_light_ms, other.beyond_light_ms, 2),
                Cost(own.lost, other.lost, 0.002),
            )
            text = f"{own}. In {plain}, under its own grant and traffic, {other}."
            yield Outcome(*head, found, f"the kernel's TCP in {plain}", text)
