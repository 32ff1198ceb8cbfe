"""The few plain lines that end a run: who met what, and at what cost. The files have the rest."""

from collections.abc import Iterator, Mapping, Sequence

from skyslice.record.rows import LossCause
from skyslice.record.sla import Verdict
from skyslice.record.store import open_record
from skyslice.record.windows import pool_violations
from workbench.run import Run

Summary = Mapping[str, float]


def closing_lines(run: Run, verdicts: Sequence[Verdict]) -> Iterator[str]:
    summary = run.summary
    for name in run.slices:
        own = [each for each in verdicts if each.slice == name]
        if said := [*_sla(own), *_carried(summary, f"slice.{name}.")]:
            yield f"{name}: {'; '.join(said)}."
    yield from _blocks(run)
    if "tcp_retransmitted_share" in summary:
        yield f"TCP sent {summary['tcp_retransmitted_share']:.1%} of its segments again."
    yield _handovers(summary)


def _sla(verdicts: Sequence[Verdict]) -> Iterator[str]:
    stations = {each.station for each in verdicts}
    unshown = {each.station for each in verdicts if each.cause and not each.is_missed}
    if missed := {each.station for each in verdicts if each.is_missed}:
        yield f"SLA MISSED at {len(missed)} of {len(stations)} stations"
    elif unshown:
        yield f"SLA NOT SHOWN at {len(unshown)} of {len(stations)} stations"
    elif stations:
        yield "SLA met at every station"


def _carried(summary: Summary, prefix: str) -> Iterator[str]:
    if (mbps := summary.get(f"{prefix}delivered_mbps")) is not None:
        yield f"{mbps:.3g} Mbit/s"
    if (share := summary.get(f"{prefix}delivered_share")) is not None:
        yield f"{share:.1%} of its packets arrived"
    if (median_ms := summary.get(f"{prefix}rtt_p50_ms")) is not None:
        yield f"round trip {median_ms:.0f} ms, and {summary[f'{prefix}rtt_p95_ms']:.0f} at p95"


def _blocks(run: Run) -> Iterator[str]:
    summary, slicing = run.summary, run.facts["scenario"]["slicing"]
    pool = "" if slicing["pools"] else f" of {slicing['resource_blocks']}"
    for name in dict.fromkeys([slicing["allocator"], *slicing["shadow"]]):
        is_shadow = name != slicing["allocator"]
        prefix = f"shadow.{name}." if is_shadow else ""
        if (blocks := summary.get(f"{prefix}mean_resource_blocks")) is None:
            continue
        gave = "in its shadow, would have given" if is_shadow else "which acted, gave"
        short = summary.get(f"{prefix}sla_violation_rate")
        fell_short = "" if short is None else f", too few in {short:.2%} of windows"
        yield f"{name}, {gave} {blocks:.0f}{pool} blocks a pool{fell_short}."
    with open_record(run.folder) as database:
        violated = [each for each in pool_violations(database) if each.violated and not each.shadow]
    if worst := max(violated, key=lambda each: each.rate, default=None):
        yield (
            f"The worst pool was the {worst.direction} of {worst.station}, where {worst.slice} "
            f"was short of blocks in {worst.violated} of {worst.windows} windows."
        )


def _handovers(summary: Summary) -> str:
    line = f"Handovers: {summary['handovers']:.0f}."
    if "path_probes" not in summary:
        return line
    lost = {cause: summary[f"{cause}_lost_packets"] for cause in LossCause}
    causes = ", ".join(f"{cause} {count:.0f}" for cause, count in lost.items() if count)
    line += f" Probes lost: {sum(lost.values()):.0f} of {summary['path_probes']:.0f}"
    return f"{line} ({causes})." if causes else f"{line}."
