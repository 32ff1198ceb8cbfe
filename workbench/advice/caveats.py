"""What a reader must know before trusting a run's figures."""

from collections.abc import Iterator, Mapping


def caveats(summary: Mapping[str, float]) -> Iterator[str]:
    """Sentences for the terminal and the report. A sound run has none."""
    if unwritten := summary.get("unwritten_rows"):
        yield (
            f"The record lacks {unwritten} rows, because the disk was full or the emulator did "
            "not take them. No SLA counts as met."
        )
    elif not summary["complete"]:
        yield (
            "The run was cut short, or its record was. The figures cover "
            f"{summary['duration_s']:.4g} s, and no SLA counts as met."
        )
    if restarts := summary["controller_restarts"]:
        yield f"The controller ended and was started again; restarts: {restarts}."
    if takeovers := summary.get("controller_takeovers"):
        yield f"Times that a standby controller took over: {takeovers}."
    if unjudged := summary.get("windows_unjudged"):
        yield (
            f"Slicing windows that were not judged in every pool: {unjudged} of "
            f"{unjudged + summary['windows']}. Skyslice's controller did not get their counters."
        )
    if fallbacks := summary["policy_fallbacks"]:
        yield (
            f"Times that a policy failed or was late, and something else stood in: {fallbacks}. "
            "The events in run.db say why."
        )
    if switches := summary.get("fast_path_fallbacks"):
        yield f"Switches that had to leave the fast path: {switches}. The events in run.db say why."
    if summary.get("load_beyond_machine"):
        yield (
            f"The load was about {summary['planned_load_share']:.2g} times what this machine "
            "carries with true delays."
        )
    if share := summary.get("overloaded_share"):
        yield (
            f"The machine fell behind in {max(share, 0.01):.0%} of the run's seconds; "
            "delays and losses then may be its own."
        )
