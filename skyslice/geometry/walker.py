"""Walker delta and star shells, on ideal circular orbits."""

from datetime import UTC, datetime

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.geometry.constellation import Constellation, distinct_links
from skyslice.geometry.earth import MEAN_RADIUS_KM, MU_KM3_S2, to_earth_fixed
from skyslice.scenario.sky import Walker

DEFAULT_START = datetime(2025, 1, 1, tzinfo=UTC)
#: Planes of a near-polar shell cross near the poles, too fast for a laser to follow.
POLAR_INCLINATION_DEG = 80.0
POLAR_CUTOFF_DEG = 70.0


def default_cutoff_deg(inclination_deg: float) -> float:
    """The latitude beyond which links between planes are off, unless the scenario sets one."""
    polar = POLAR_INCLINATION_DEG <= inclination_deg <= 180 - POLAR_INCLINATION_DEG
    return POLAR_CUTOFF_DEG if polar else 90.0


def nearest_lag(apart: float, tilt: float) -> float:
    """How far the nearest satellite of a plane `apart` to the east trails, all in radians."""
    return float(2 * np.arctan2(np.sin(apart / 2) * np.cos(tilt), np.cos(apart / 2)))


def walker_constellation(
    shell: Walker, start: datetime | None = None, polar_cutoff_deg: float | None = None
) -> Constellation:
    """Satellite `plane * per_plane + slot`, linked along its plane and to each plane beside."""
    epoch = start or DEFAULT_START
    per_plane = shell.satellites // shell.planes
    plane, slot = np.divmod(np.arange(shell.satellites), per_plane)
    radius_km = MEAN_RADIUS_KM + shell.altitude_km
    rate = np.sqrt(MU_KM3_S2 / radius_km**3)
    tilt = np.radians(shell.inclination_deg)
    node = plane * _plane_spacing(shell)
    phase = 2 * np.pi * (slot / per_plane + plane * shell.phasing / shell.satellites)
    to_node = radius_km * np.stack([np.cos(node), np.sin(node), 0 * node], axis=-1)
    to_apex = radius_km * np.stack(
        [-np.sin(node) * np.cos(tilt), np.cos(node) * np.cos(tilt), 0 * node + np.sin(tilt)], -1
    )

    def positions(seconds: Floats) -> Floats:
        angle = (phase + rate * seconds[:, None])[..., None]
        return to_earth_fixed(np.cos(angle) * to_node + np.sin(angle) * to_apex, epoch, seconds)

    links = _grid_links(shell, plane, slot)
    cutoff = polar_cutoff_deg or default_cutoff_deg(shell.inclination_deg)
    return Constellation(
        names=tuple(f"sat-{p}-{s}" for p, s in zip(plane, slot, strict=True)),
        start=epoch,
        positions=positions,
        links=links,
        cutoff_deg=np.where(plane[links[:, 0]] == plane[links[:, 1]], 90.0, cutoff),
        planes=plane,
    )


def _plane_spacing(shell: Walker) -> float:
    return (np.pi if shell.pattern == "star" else 2 * np.pi) / shell.planes


def _grid_links(shell: Walker, plane: Ints, slot: Ints) -> Ints:
    per_plane = shell.satellites // shell.planes
    lag = nearest_lag(_plane_spacing(shell), np.radians(shell.inclination_deg))
    shift = round(-lag / (2 * np.pi) * per_plane - shell.phasing / shell.planes)
    wraps = plane == shell.planes - 1
    here = plane * per_plane + slot
    ahead = plane * per_plane + (slot + 1) % per_plane
    beside = (plane + 1) % shell.planes * per_plane
    beside += (slot + shift + wraps * shell.phasing) % per_plane
    # A star's first and last planes fly in opposite directions; two planes are joined only once.
    crosses = ~wraps if shell.pattern == "star" or shell.planes <= 2 else np.ones_like(wraps)
    pairs = np.concatenate([np.stack([here, ahead], 1), np.stack([here, beside], 1)[crosses]])
    return distinct_links(pairs)[0]
