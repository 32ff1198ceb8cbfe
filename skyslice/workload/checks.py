"""Checks a user's own work against the network before a run, and says what to know about it."""

import math

from skyslice.errors import InputError, suggest
from skyslice.hosts import list_computers, list_hosts, list_terminals
from skyslice.network import Network
from skyslice.scenario.files import described
from skyslice.scenario.traffic import FlowList
from skyslice.workload.demand import read_demand
from skyslice.workload.lists import read_flow_list
from skyslice.workload.load import MOST_S, peak_load
from skyslice.workload.merged import flows


def workload_notes(network: Network, until_s: float | None = None, live: bool = True) -> list[str]:
    """How each log was read, and whether the load is too much. Raises on names that are wrong."""
    _check_names(network)
    found = []
    for number, settings in enumerate(network.scenario.workloads):
        if isinstance(settings, FlowList):
            found += read_flow_list(network, number).notes
            continue
        demand = read_demand(network, number)
        filled = "keep the rate before them" if settings.gaps == "hold" else "are silent"
        gaps = f"; its gaps ({demand.gaps}) {filled}" if demand.gaps else ""
        length = f"{demand.length_s:g} s" if math.isfinite(demand.length_s) else "the whole run"
        found += [*demand.notes, f"{described(settings.file).path.name} plays for {length}{gaps}."]
    until_s = until_s or MOST_S
    if (first := next(flows(network), None)) and first.start_s >= until_s:
        found.append(f"No flow starts until {first.start_s:g} s; a shorter run carries none.")
    if live and (load := peak_load(network, until_s)).share > 1:
        found.append(
            f"The load is beyond this machine: at {load.t_s:g} s it is {load.offered_mbps:.3g} "
            f"Mbit/s, about {load.share:.2g} times what a live run carries with true delays. "
            "Scale the traffic down, set max_mbps, or use skyslice simulate."
        )
    return found


def _check_names(network: Network) -> None:
    scenario = network.scenario
    hosts = {each.name for each in (*list_hosts(network), *list_terminals(network))}
    hosts.update(list_computers(network) if scenario.apps else ())
    for number, app in enumerate(scenario.apps):
        if app.host not in hosts:
            raise InputError(
                f"apps.{number}.host: no host {app.host!r}; {suggest(app.host, hosts)}"
            )
        if not app.folder.is_dir():
            raise InputError(f"apps.{number}.folder: there is no folder {app.folder}; make it")
    for index, each in enumerate(scenario.slices):
        for name in each.sla.stations if each.sla else ():
            network.cell_index(name, f"slices.{index}.sla.stations")
