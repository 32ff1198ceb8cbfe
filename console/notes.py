"""What a user is told before a run."""

from rich.console import Console

from skyslice.network import Network
from skyslice.workload.checks import workload_notes


def plain_console() -> Console:
    """Names are text: nothing in them is markup."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def notes(network: Network, duration_s: float | None = None) -> list[str]:
    """What a user should know about how the scenario was read."""
    constellation, scale = network.sky.constellation, network.scenario.time_scale
    found = [*constellation.notes, *(each.note for each in network.stations if each.note)]
    if constellation.left_out:
        found.append(f"{len(constellation.left_out)} satellites are left out; check lists them.")
    if scale != 1:
        found.append(f"Orbits run {scale:g} times faster than real time; delays and rates do not.")
    return found + inert_key_notes(network) + workload_notes(network, duration_s)


def inert_key_notes(network: Network) -> list[str]:
    # Imported here, so that what only prints does not wait for the policies.
    from console.inert_keys import inert_keys

    return [str(each) for each in inert_keys(network)]


def print_notes(network: Network, duration_s: float | None) -> None:
    for note in notes(network, duration_s):
        plain_console().print(note)
