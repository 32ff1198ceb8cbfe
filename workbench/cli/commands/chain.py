"""`skyslice chain`: where a scenario's functions run at one moment, and each chain's delay."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skyslice.errors import InputError, blaming
from workbench.cli.commands.paths import MAX_AT_S
from workbench.cli.options import AsJson, Overrides, ScenarioName
from workbench.engines import open_network

if TYPE_CHECKING:
    from policies.chaining import PlacedChain, ScenarioChains
    from skyslice.network import Network

PARTS = ("propagation", "processing", "links", "fronthaul")


def command(
    scenario: ScenarioName,
    at: Annotated[float, typer.Option(metavar="S", help="Scenario seconds after the start.")] = 0,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Place the slices' chains at their planned load, and explain each chain's delay."""
    from workbench.cli.progress_bar import progress_bar

    if not 0 <= at <= MAX_AT_S:
        raise InputError(f"--at {at:g}: give scenario seconds from 0 to {MAX_AT_S}")
    network = open_network(scenario, overrides)
    with blaming(scenario), progress_bar("Placing (the first run compiles the placer)"):
        chains = required_chains(network)
        placed = chains.place(network.graph(at / network.scenario.time_scale), {}, {})
    reports = [_report(network, index, placed.get(index)) for index in chains.chains]
    if as_json:
        print(
            json.dumps({"at_s": at, "placer": network.scenario.chaining.placer, "chains": reports})
        )
    else:
        print("\n\n".join(map(_text, reports)))


def required_chains(network: "Network") -> "ScenarioChains":
    from policies.chaining import ScenarioChains

    chains = ScenarioChains(network)
    if not chains.chains:
        raise InputError(
            'no slice has a chain; add one under [[slices]], such as chain = { source = "London", '
            'destination = "Tokyo", functions = [{ kind = "monitor" }] }'
        )
    return chains


def _report(network: "Network", index: int, placed: "PlacedChain | None") -> dict[str, Any]:
    name, chain = network.scenario.slices[index].name, network.scenario.slices[index].chain
    assert chain is not None
    report = {"slice": name, **chain.model_dump(include={"source", "destination", "rate_mbps"})}
    if placed is None:
        return report | {"placed": False}
    delay = placed.delay
    functions: list[dict[str, Any]] = [
        {
            "kind": function.kind,
            "satellite": network.names[placed.satellites[number]],
            "cpu_mhz": delay.cpu_hz[number] / 1e6,
            "carries_mbps": placed.rate_bps[number] / 1e6,
            "processing_ms": 1e3 * delay.processing_s[number],
        }
        for number, function in enumerate(chain.functions)
    ]
    legs: list[dict[str, Any]] = [
        {
            "path": [network.names[node] for node in leg.path],
            "propagation_ms": 1e3 * leg.propagation_s,
            "links_ms": 1e3 * leg.link_s,
            "fronthaul_ms": 1e3 * leg.fronthaul_s,
        }
        for leg in delay.legs
    ]
    parts = {f"{p}_ms": sum(row.get(f"{p}_ms", 0) for row in functions + legs) for p in PARTS}
    return report | {
        "placed": True,
        "fallback": placed.fallback,
        "delay_ms": 1e3 * delay.total_s,
        **parts,
        "detour_ms": max(0.0, parts["propagation_ms"] - 1e3 * delay.direct_s),
        "functions": functions,
        "legs": legs,
    }


def _text(report: dict[str, Any]) -> str:
    title = "{slice}: {source} to {destination} at {rate_mbps:g} Mbit/s".format_map(report)
    if not report["placed"]:
        return f"{title} is not placed: no path joins the two stations at this moment"
    lines = [f"{title} takes {report['delay_ms']:.2f} ms one way"]
    for leg, function in zip(report["legs"], [*report["functions"], None], strict=True):
        if len(leg["path"]) > 1:
            leg_ms = leg["propagation_ms"] + leg["links_ms"] + leg["fronthaul_ms"]
            lines.append(f"{leg_ms:9.2f} ms  {' > '.join(leg['path'])}")
        if function:
            lines.append(
                "{processing_ms:9.2f} ms  {kind} on {satellite}: {cpu_mhz:.4g} MHz, "
                "enough for {carries_mbps:.4g} Mbit/s".format_map(function)
            )
    parts = ", ".join(f"{part} {report[f'{part}_ms']:.2f}" for part in PARTS)
    lines.append(f"  In ms: {parts}. The detour is {report['detour_ms']:.2f} of the propagation.")
    if report["fallback"]:
        lines.append('  The placer found nothing that fits, so "search" placed this chain.')
    return "\n".join(lines)
