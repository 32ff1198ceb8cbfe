"""How well a constellation serves its stations."""

from dataclasses import dataclass

import numpy as np

from skyslice.network import Network

#: Scenario seconds. In a day every orbit has passed over all the longitudes that it ever will.
_SEARCH_S, _STEP_S = 86_400, 30.0


@dataclass(frozen=True)
class StationCoverage:
    name: str
    #: The share of the time in which it has a link that routes may use.
    covered: float
    #: Wall seconds on the run's clock, as (from, to).
    gaps: list[tuple[float, float]]
    handovers: int
    #: Those for which the sky did not allow the overlap that the scenario asks for.
    handovers_without_overlap: int


def never_covered(network: Network) -> list[str]:
    """The stations that see no satellite in a day."""
    sky = network.sky
    unseen = np.ones(len(sky.stations), bool)
    samples = np.arange(0, _SEARCH_S, _STEP_S) / sky.time_scale
    # A large shell covers what it ever will within a few hundred samples.
    samples = samples[: max(240, 1_000_000 // sky.satellites)]
    for times in np.array_split(
        samples, max(1, len(samples) * sky.satellites * len(unseen) // 50_000)
    ):
        if len(times):
            unseen &= ~(sky.ground_margin(sky.orbits(times)) > 0).any(axis=(0, 2))
        if not unseen.any():
            break
    return [sky.stations[index].name for index in np.flatnonzero(unseen)]


def coverage(network: Network, until_s: float) -> list[StationCoverage]:
    """Each station's links from the start of the run, by the contact plan."""
    contacts = sorted(network.plan.contacts(0, until_s), key=lambda each: each.start_s)
    gaps: list[list[tuple[float, float]]] = [[] for _ in network.cells]
    linked_s = [0.0] * len(gaps)
    for contact in contacts:
        if network.roles.is_cell(contact.b) and contact.start_s < until_s:
            station = network.roles.station_at(contact.b)
            if contact.start_s > linked_s[station]:
                gaps[station].append((linked_s[station], contact.start_s))
            linked_s[station] = max(linked_s[station], contact.end_s)
    overlaps: list[list[bool]] = [[] for _ in gaps]
    for handover in network.plan.handovers(0, until_s):
        overlaps[network.roles.station_at(handover.station)].append(handover.had_room)
    found = []
    for site, own, last_s, made in zip(network.cells, gaps, linked_s, overlaps, strict=True):
        own += [(last_s, until_s)] * (last_s < until_s)
        covered = 1 - sum(end - start for start, end in own) / until_s
        found.append(StationCoverage(site.name, covered, own, len(made), made.count(False)))
    return found
