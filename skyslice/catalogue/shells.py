"""Finds the shells of a catalogue, their planes, and the spares in each plane."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.catalogue.record import Record
from skyslice.geometry.earth import MEAN_RADIUS_KM

#: Satellites that keep station together agree this closely.
SAME_INCLINATION_DEG = 0.25
SAME_ALTITUDE_KM = 2.0
#: Some operators fly each plane a few kilometres above the last, so that planes never collide.
STAIR_KM = 9.0
#: Fewer satellites are strays, unless the whole catalogue is small.
LEAST_SHELL = 20
#: The gap in ascending node that parts two planes lies in this range.
PLANE_GAP_DEG = (0.3, 5.0)
#: Two satellites nearer than this share of the usual spacing are in one slot.
SAME_SLOT = 0.3
#: Nodes that run on unbroken for this far are no one plane, and are cut into strips.
WIDEST_PLANE_DEG = 10.0
MAX_SHELLS = 100
_CELLS = 4


@dataclass(frozen=True, eq=False)
class MeanOrbits:
    """The mean elements of every record, at one moment."""

    altitude_km: Floats
    inclination_deg: Floats
    node_deg: Floats
    #: The argument of latitude: the angle flown since the ascending node.
    phase_deg: Floats

    @classmethod
    def of(cls, records: list[Record]) -> Self:
        """At the moment to which each record was last propagated."""
        orbits = [each.orbit for each in records]
        angles = np.degrees([(o.inclo, o.Om, o.om + o.mm) for o in orbits]) % 360
        return cls(np.array([o.a * o.radiusearthkm for o in orbits]) - MEAN_RADIUS_KM, *angles.T)


@dataclass(frozen=True, eq=False)
class Shell:
    rows: Ints
    inclination_deg: float
    altitude_km: float

    def __str__(self) -> str:
        return f"{self.inclination_deg:.1f}° at {self.altitude_km:.0f} km"


def signed_deg(angle: Floats) -> Floats:
    return (angle + 180) % 360 - 180


def find_shells(orbits: MeanOrbits, rows: Ints) -> list[Shell]:
    """The shells among some rows, largest first. There is at least one."""
    layers = [_shell(orbits, each) for each in _layers(orbits, rows)]
    least = min(3, max(len(each.rows) for each in layers))
    shells = _join_stairs(orbits, [each for each in layers if len(each.rows) >= least])
    shells = sorted(shells, key=lambda shell: -len(shell.rows))[:MAX_SHELLS]
    return [each for each in shells if len(each.rows) >= min(LEAST_SHELL, len(shells[0].rows) / 4)]


def _shell(orbits: MeanOrbits, rows: Ints) -> Shell:
    inclination, altitude = orbits.inclination_deg[rows], orbits.altitude_km[rows]
    return Shell(rows, float(np.median(inclination)), float(np.median(altitude)))


def _layers(orbits: MeanOrbits, rows: Ints) -> list[Ints]:
    """Groups of one inclination and altitude: the fullest cell of a grid claims those around."""
    across = np.round(orbits.inclination_deg[rows] / SAME_INCLINATION_DEG * _CELLS).astype(int)
    up = np.round(orbits.altitude_km[rows] / SAME_ALTITUDE_KM * _CELLS).astype(int)
    cells = defaultdict(list)
    for row, i, j in zip(rows.tolist(), across.tolist(), up.tolist(), strict=True):
        cells[i, j].append(row)
    around = range(-_CELLS, _CELLS + 1)
    return [
        np.sort([row for di in around for dj in around for row in cells.pop((i + di, j + dj), ())])
        for i, j in sorted(cells, key=lambda cell: (-len(cells[cell]), cell))
        if (i, j) in cells
    ]


def _join_stairs(orbits: MeanOrbits, layers: list[Shell]) -> list[Shell]:
    """Join the layers that are mostly one plane each, and lie a small step above one another."""
    whole = []
    stairs: list[list[Shell]] = []
    climbing: list[list[Shell]] = []
    for layer in sorted(layers, key=lambda layer: layer.altitude_km):
        if 2 * max(map(len, find_planes(orbits, layer.rows))) <= len(layer.rows):
            whole.append(layer)
            continue
        climbing = [s for s in climbing if layer.altitude_km - s[-1].altitude_km <= STAIR_KM]
        for stair in climbing:
            if abs(stair[-1].inclination_deg - layer.inclination_deg) <= SAME_INCLINATION_DEG:
                stair.append(layer)
                break
        else:
            stairs.append([layer])
            climbing.append(stairs[-1])
    return whole + [_shell(orbits, np.concatenate([s.rows for s in stair])) for stair in stairs]


def find_planes(orbits: MeanOrbits, rows: Ints) -> list[Ints]:
    """Planes from west to east, starting after the widest gap; each in order of phase."""
    rows = rows[np.argsort(orbits.node_deg[rows], kind="stable")]
    gaps = _gaps_deg(orbits.node_deg[rows])
    # Gaps within planes are small and gaps between them large: cut where the sizes jump.
    low, high = PLANE_GAP_DEG
    sizes = np.sort(np.append(gaps[gaps > low], low))
    jumps = np.where(sizes[:-1] < high, sizes[1:] / sizes[:-1], 0)
    within = sizes[np.argmax(jumps)] if len(jumps) else low
    first = int(np.argmax(gaps.round(1)[::-1]))
    rows, gaps = np.roll(rows, first), np.roll(gaps, first)
    runs = np.split(rows, np.flatnonzero(gaps[:-1] > within) + 1)
    planes = [plane for run in runs for plane in _strips(orbits, run)]
    return [plane[np.argsort(orbits.phase_deg[plane], kind="stable")] for plane in planes]


def _strips(orbits: MeanOrbits, run: Ints) -> list[Ints]:
    east_deg = (orbits.node_deg[run] - orbits.node_deg[run[0]]) % 360
    if east_deg[-1] <= WIDEST_PLANE_DEG:
        return [run]
    return np.split(run, np.flatnonzero(np.diff(east_deg // PLANE_GAP_DEG[1])) + 1)


def _gaps_deg(ordered: Floats) -> Floats:
    """From each angle to the next, round the circle."""
    return np.diff(ordered, append=ordered[0] + 360)


def spacing_deg(orbits: MeanOrbits, planes: list[Ints]) -> float:
    """The usual angle between neighbours in a plane."""
    gaps = np.concatenate([_gaps_deg(orbits.phase_deg[plane]) for plane in planes])
    return float(np.quantile(gaps, 0.5, method="higher"))


def find_spares(orbits: MeanOrbits, plane: Ints, shell_spacing_deg: float) -> dict[int, int]:
    """Each spare, and the satellite whose slot it shares: the one more in step with the rest."""
    spacing = min(shell_spacing_deg, spacing_deg(orbits, [plane]))
    phase = orbits.phase_deg[plane]
    spares: dict[int, int] = {}
    for here in np.flatnonzero(_gaps_deg(phase) < SAME_SLOT * spacing):
        pair = np.array([here, here + 1]) % len(plane)
        if int(plane[pair[0]]) in spares or int(plane[pair[1]]) in spares:
            continue
        others = phase[(here + np.array([-2, -1, 2, 3])) % len(plane)]
        in_step = np.cos(2 * np.pi * signed_deg(phase[pair, None] - others) / spacing).sum(axis=1)
        spare, working = plane[pair[np.argsort(in_step, kind="stable")]].tolist()
        spares[spare] = working
    return spares
