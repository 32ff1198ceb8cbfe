import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from console.options import AsJson, Overrides, ScenarioName, check_duration, open_runnable

if TYPE_CHECKING:
    from skyslice.network import Network

_LISTED = 25


def command(
    scenario: ScenarioName = "default",
    duration: Annotated[float, typer.Option(help="Scenario seconds to look ahead.")] = 3600,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Check a scenario, and show its coverage, its handovers and the satellites left out."""
    check_duration(duration)
    report = _report(open_runnable(scenario, overrides), duration)
    if as_json:
        print(json.dumps(report))
    else:
        _print(scenario, report)


def _report(network: "Network", duration_s: float) -> dict[str, Any]:
    from dataclasses import asdict

    from console.progress import notes
    from skyslice.coverage import coverage

    constellation, scale = network.sky.constellation, network.scenario.time_scale
    planned = network.scenario.ground.antennas != "unlimited"
    stations = coverage(network, duration_s / scale) if planned else []
    found = notes(network)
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
        "stations": len(network.stations),
        "slices": len(network.scenario.slices),
        "handovers": sum(each.handovers for each in stations),
        "handovers_without_overlap": hard,
        "coverage": [
            asdict(each) | {"gaps": [[scale * t_s for t_s in gap] for gap in each.gaps]}
            for each in stations
        ],
        "left_out": [asdict(each) for each in constellation.left_out],
        "notes": found,
    }


def _print(scenario: str, report: dict[str, Any]) -> None:
    from rich.table import Table
    from rich.text import Text

    from console.progress import plain_console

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
    for note in report["notes"]:
        console.print(note)
    for each in report["left_out"][:_LISTED]:
        console.print(f"  {each['name']}: {each['reason']}")
    if (more := len(report["left_out"]) - _LISTED) > 0:
        console.print(f"  and {more} more, which --json lists")
