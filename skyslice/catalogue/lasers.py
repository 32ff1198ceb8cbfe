"""Infers laser links: fore and aft along each plane, and one to each side."""

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.catalogue.shells import MeanOrbits, signed_deg, spacing_deg
from skyslice.geometry.constellation import distinct_links
from skyslice.geometry.earth import ATMOSPHERE_KM, MEAN_RADIUS_KM
from skyslice.geometry.walker import nearest_lag

#: A laser that finds no partner in the next plane looks this many planes over, at most.
FARTHEST_PLANE = 3


def infer_links(orbits: MeanOrbits, planes: list[Ints]) -> Ints:
    """Pairs of rows, at most four to a satellite. `planes` go from west to east."""
    radius_km = MEAN_RADIUS_KM + np.median(orbits.altitude_km[np.concatenate(planes)])
    # The cosine of the widest angle at the Earth's centre that a link can span.
    reach = 2 * ((MEAN_RADIUS_KM + ATMOSPHERE_KM) / radius_km) ** 2 - 1
    rings = np.concatenate([np.stack([plane, np.roll(plane, -1)], 1) for plane in planes])
    spans = np.radians(np.diff(orbits.phase_deg[rings])[:, 0])
    links = [rings[np.cos(spans) > reach]]
    spacing = spacing_deg(orbits, planes)
    free_east, free_west = np.ones((2, len(orbits.phase_deg)), dtype=bool)
    for step in range(1, min(FARTHEST_PLANE + 1, len(planes))):
        for index, plane in enumerate(planes):
            beside = planes[(index + step) % len(planes)]
            west, east = plane[free_east[plane]], beside[free_west[beside]]
            if len(west) and len(east):
                pairs = _across(orbits, west, east, spacing, reach, always_clear=step > 1)
                free_east[pairs[:, 0]] = free_west[pairs[:, 1]] = False
                links.append(pairs)
    return distinct_links(np.concatenate(links))[0]


def _across(
    orbits: MeanOrbits, west: Ints, east: Ints, spacing: float, reach: float, always_clear: bool
) -> Ints:
    """Links from one plane to another that lies to its east and flies the same way."""
    apart = np.radians((orbits.node_deg[east[0]] - orbits.node_deg[west[0]]) % 360)
    tilt = np.radians(orbits.inclination_deg[west[0]])
    # The squared sine of half the angle between the planes. Past a half, they counter-rotate.
    crossing = (np.sin(tilt) * np.sin(apart / 2)) ** 2
    if apart > np.pi or crossing > 0.501:
        return np.empty((0, 2), dtype=np.int64)
    wanted = (orbits.phase_deg[west] - np.degrees(nearest_lag(apart, tilt))) % 360
    pairs = _pair_up(wanted, orbits.phase_deg[east], spacing)
    offset = np.radians(orbits.phase_deg[east[pairs[:, 1]]] - wanted[pairs[:, 0]])
    # Over an orbit, the cosine of the angle between the two swings by `crossing` either way.
    cosine = (1 - crossing) * np.cos(offset) + (-crossing if always_clear else crossing)
    return np.stack([west[pairs[:, 0]], east[pairs[:, 1]]], axis=1)[cosine > reach]


def _pair_up(wanted: Floats, offered: Floats, within: float) -> Ints:
    """Pairs (index of wanted, index of offered) of near angles. `offered` is in order."""
    ours = np.repeat(np.arange(len(wanted)), 4)
    theirs = (np.searchsorted(offered, wanted)[:, None] + np.arange(-2, 2)).ravel() % len(offered)
    offset = signed_deg(offered[theirs] - wanted[ours])
    # Staggered planes offer two equally near partners; all must lean one way, or some get none.
    lean = offset[np.argmin(np.abs(offset))]
    order = np.argsort(np.abs(offset - lean), kind="stable")
    order = order[np.abs(offset[order]) <= within]
    partners: dict[int, int] = {}
    taken = set()
    for a, b in zip(ours[order].tolist(), theirs[order].tolist(), strict=True):
        if a not in partners and b not in taken:
            partners[a] = b
            taken.add(b)
    return np.array(list(partners.items()), dtype=np.int64).reshape(-1, 2)
