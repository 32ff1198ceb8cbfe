import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skyslice.errors import InputError
from workbench.cli.options import AsJson, Overrides, ScenarioName
from workbench.cli.progress_bar import progress_bar
from workbench.engines import EngineName, check_duration, clock_seconds, open_runnable

if TYPE_CHECKING:
    from skyslice.network import Network

_LISTED, _EXAMPLES = 25, 3
_PLOT_KINDS = ".png", ".pdf", ".svg"


def command(
    scenario: ScenarioName = "default",
    duration: Annotated[float, typer.Option(help="Scenario seconds to look ahead.")] = 3600,
    overrides: Overrides = None,
    as_json: AsJson = False,
    plot: Annotated[
        bool, typer.Option("--plot", help="Draw the coverage and the gaps, in coverage.png.")
    ] = False,
    plot_file: Annotated[
        Path | None, typer.Option(help="Draw them in this .png, .pdf or .svg file.")
    ] = None,
) -> None:
    """Check a scenario, and show its coverage, handovers, routes and the satellites left out."""
    check_duration(duration, "--duration")
    if plot_file and plot_file.suffix.lower() not in _PLOT_KINDS:
        raise InputError(f"--plot-file {plot_file}: end it with {', '.join(_PLOT_KINDS)}")
    with progress_bar("Checking"):
        network = open_runnable(scenario, overrides)
        clock_seconds(EngineName.FLUID, network.scenario, duration)
        report = _report(network, duration)
    if as_json:
        print(json.dumps(report))
    else:
        _print(scenario, report)
    if plot or plot_file:
        _plot(network, duration, plot_file or Path("coverage.png"))


def _plot(network: "Network", duration_s: float, path: Path) -> None:
    from workbench.report.coverage import plot_coverage

    with progress_bar("Drawing the coverage"):
        plot_coverage(network, duration_s, path)
    print(f"The plot is in {path}", file=sys.stderr)


def _report(network: "Network", duration_s: float) -> dict[str, Any]:
    from dataclasses import asdict

    from skyslice.surveys.corridor import for_live, live_size
    from skyslice.surveys.coverage import coverage
    from workbench.advice.inert_keys import inert_keys
    from workbench.advice.notes import live_notes

    constellation, scale = network.sky.constellation, network.scenario.time_scale
    planned = network.scenario.ground.antennas != "unlimited"
    stations = coverage(network, duration_s / scale) if planned else []
    found = live_notes(network)
    size = {}
    if planned:
        try:
            found.append(str(live := live_size(for_live(network))))
            size = {"live_switches": live.switches, "live_memory_mb": live.memory_mb}
        except InputError as error:
            found.append(f"It cannot run live: {error}")
    if hard := sum(each.handovers_without_overlap for each in stations):
        found.append(
            f"{hard} handovers have no room for an overlap of "
            f"{network.scenario.handover.overlap_s:g} wall seconds at time_scale = {scale:g}. "
            "They may lose packets, and are counted apart."
        )
    return {
        "start": constellation.start.isoformat(),
        "duration_s": duration_s,
        "satellites": network.satellites,
        "planes": len(set(constellation.planes.tolist()) - {-1}),
        "lasers": len(constellation.links),
        "stations": len(network.cells),
        "gateways": network.roles.gateways,
        "pops": network.roles.pops,
        "slices": len(network.scenario.slices),
        "handovers": sum(each.handovers for each in stations),
        "handovers_without_overlap": hard,
        **_routes(network, duration_s / scale),
        "coverage": [
            asdict(each) | {"gaps": [[scale * t_s for t_s in gap] for gap in each.gaps]}
            for each in stations
        ],
        "left_out": [asdict(each) for each in constellation.left_out],
        **size,
        "keys_without_effect": [each.key for each in inert_keys(network)],
        "notes": found,
    }


def _routes(network: "Network", until_s: float) -> dict[str, Any]:
    """The stretch is null if no pair ever has a path."""
    import numpy as np

    from skyslice.surveys.stretch import survey_routes

    survey = survey_routes(network, until_s)
    moments, pairs = survey.planned_s.shape
    stretches = survey.stretches
    median, p90 = np.quantile(stretches, [0.5, 0.9]).tolist() if len(stretches) else (None, None)
    return {
        "pairs": pairs,
        "route_moments": moments,
        "unreachable_pairs": survey.unreachable_pairs,
        "unreachable_share": survey.unreachable_share,
        "avoidable_unreachable_share": survey.avoidable_share,
        "route_stretch": median,
        "route_stretch_p90": p90,
    }


def _route_lines(report: dict[str, Any]) -> list[str]:
    if not report["pairs"]:
        return []
    moments = f"{report['route_moments']} moments"
    lines = [f"Every pair of stations has a path at each of {moments}."]
    if report["unreachable_pairs"]:
        lines = [
            f"Unreachable pairs: {report['unreachable_pairs']} of {report['pairs']} have no path "
            f"at one or more of {moments}, in all {100 * report['unreachable_share']:.3g}% of "
            "pairs and moments."
        ]
    if share := report["avoidable_unreachable_share"]:
        lines.append(
            f"Unlimited antennas would have a path in {share / report['unreachable_share']:.0%} of "
            'those cases; more ground.antennas, with handover.choice = "routes", join more pairs.'
        )
    if report["route_stretch"] is not None:
        lines.append(
            f"Route stretch: paths take {report['route_stretch']:.2f} times as long as with "
            f"unlimited antennas at the median, and {report['route_stretch_p90']:.2f} times at the "
            "90th percentile."
        )
    return lines


def _print(scenario: str, report: dict[str, Any]) -> None:
    from rich.table import Table
    from rich.text import Text

    from workbench.cli.terminal import plain_console

    console = plain_console()
    counts = (
        f"{report[key]} {key}" for key in ("satellites", "planes", "lasers", "stations", "slices")
    )
    console.print(f"{scenario} is valid: {', '.join(counts)}.")
    if report["coverage"]:
        console.print(
            f"In the first {report['duration_s']:g} scenario seconds from {report['start']}:"
        )
        table = Table(
            "station", "covered", "longest gap s", "handovers", "without overlap", box=None
        )
        for each in report["coverage"]:
            gap_s = max((end - start for start, end in each["gaps"]), default=0)
            counted = str(each["handovers"]), str(each["handovers_without_overlap"])
            table.add_row(Text(each["name"]), f"{each['covered']:.1%}", f"{gap_s:g}", *counted)
        console.print(table)
    for note in (*_route_lines(report), *report["notes"]):
        console.print(note)
    for line in _left_out(report["left_out"]):
        console.print(f"  {line}")


def _left_out(satellites: list[dict[str, str]]) -> list[str]:
    """A few are listed with their reasons. Many are counted by the kind of reason."""
    if len(satellites) <= _LISTED:
        return [f"{each['name']}: {each['reason']}" for each in satellites]
    kinds: dict[str, list[str]] = {}
    for each in satellites:
        kinds.setdefault(each["reason"].partition(":")[0], []).append(each["name"])
    lines = [
        f"{kind}: {len(names)} ({', '.join(names[:_EXAMPLES])}{', ...' * (len(names) > _EXAMPLES)})"
        for kind, names in sorted(kinds.items(), key=lambda item: -len(item[1]))
    ]
    return [*lines, "--json lists each with its reason"]
