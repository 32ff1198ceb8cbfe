"""Picks the shell that a scenario asks for, and says why each other satellite is left out."""

import numpy as np

from skyslice.arrays import Ints
from skyslice.catalogue.record import Record
from skyslice.catalogue.screening import Reasons
from skyslice.catalogue.shells import (
    SAME_ALTITUDE_KM,
    MeanOrbits,
    Shell,
    find_planes,
    find_shells,
    find_spares,
    signed_deg,
    spacing_deg,
)
from skyslice.errors import InputError
from skyslice.scenario.sky import ShellChoice, ShellNear

#: How far a shell may be from the figures by which a scenario names it.
NEAR_DEG = 1.0
NEAR_KM = 30.0
_MOST_LISTED = 20


def choose_shells(
    orbits: MeanOrbits, choice: ShellChoice, reasons: Reasons
) -> tuple[list[Shell], list[str]]:
    """The shells to use, and notes for the user. Adds every other row to `reasons`."""
    rows = np.array([row for row in range(len(orbits.node_deg)) if row not in reasons])
    shells = find_shells(orbits, rows)
    listing = "; ".join(
        f"{number}: {shell} ({len(shell.rows)} satellites)"
        for number, shell in enumerate(shells[:_MOST_LISTED], 1)
    ) + ("; ..." if len(shells) > _MOST_LISTED else "")
    chosen = _matching(shells, choice)
    if not chosen:
        raise InputError(f"constellation.shell: the elements hold no such shell; pick {listing}")
    home = {row: n for n, shell in enumerate(shells) for row in shell.rows.tolist()}
    for row in rows.tolist():
        if row not in home:
            reasons[row] = _astray(orbits, row, chosen)
        elif shells[home[row]] not in chosen:
            reasons[row] = f"another shell: number {home[row] + 1}, {shells[home[row]]}"
    if len(shells) == 1:
        return chosen, []
    using = "every shell" if choice == "all" else f"shell {shells.index(chosen[0]) + 1}"
    return chosen, [f"Using {using} of {len(shells)}; constellation.shell picks one of {listing}"]


def _matching(shells: list[Shell], choice: ShellChoice) -> list[Shell]:
    if not isinstance(choice, ShellNear):
        return shells if choice == "all" else shells[choice - 1 : choice]

    def distance(shell: Shell) -> float:
        up = 0.0 if choice.altitude_km is None else shell.altitude_km - choice.altitude_km
        return max(
            abs(shell.inclination_deg - choice.inclination_deg) / NEAR_DEG, abs(up) / NEAR_KM
        )

    near = [shell for shell in shells if distance(shell) <= 1]
    return (near if choice.altitude_km is None else sorted(near, key=distance))[:1]


def _astray(orbits: MeanOrbits, row: int, shells: list[Shell]) -> str:
    tilt, altitude_km = orbits.inclination_deg[row], orbits.altitude_km[row]
    above = [
        altitude_km - s.altitude_km for s in shells if abs(s.inclination_deg - tilt) < NEAR_DEG
    ]
    if not above or abs(min(above, key=abs)) <= SAME_ALTITUDE_KM:
        return f"in no shell: {tilt:.1f}° at {altitude_km:.0f} km"
    return _off_altitude(min(above, key=abs), "shell")


def _off_altitude(above_km: float, of: str) -> str:
    if above_km < 0:
        return f"spare, or raising or lowering its orbit: {-above_km:.0f} km below the {of}"
    return f"spare or retired: {above_km:.0f} km above the {of}"


def working_planes(
    records: list[Record], orbits: MeanOrbits, shell: Shell, reasons: Reasons
) -> list[Ints]:
    """A shell's planes without their spares, which are added to `reasons`."""
    planes = []
    for plane in find_planes(orbits, shell.rows):
        altitude_km = orbits.altitude_km[plane]
        above_km = altitude_km - np.sort(altitude_km)[len(plane) // 2]
        level = np.abs(above_km) <= SAME_ALTITUDE_KM
        for row, km in zip(plane[~level].tolist(), above_km[~level].tolist(), strict=True):
            reasons[row] = _off_altitude(km, "plane")
        planes.append(plane[level])
    spacing = spacing_deg(orbits, planes)
    for plane in planes:
        for spare, working in find_spares(orbits, plane, spacing).items():
            apart = abs(signed_deg(orbits.phase_deg[spare] - orbits.phase_deg[working]))
            reasons[spare] = f"spare: {apart:.1f}° from {records[working].name}"
    return [plane[[row not in reasons for row in plane.tolist()]] for plane in planes]
