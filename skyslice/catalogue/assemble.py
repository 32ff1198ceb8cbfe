"""Turns an element file into a constellation, accounting for every record."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np
from sgp4.api import SatrecArray

from skyslice.arrays import Floats, Ints
from skyslice.catalogue import screening
from skyslice.catalogue.elements import read_elements
from skyslice.catalogue.lasers import infer_links
from skyslice.catalogue.record import SGP4_ORIGIN_JD, Record, sgp4_days
from skyslice.catalogue.screening import Reasons
from skyslice.catalogue.selection import choose_shells, working_planes
from skyslice.catalogue.shells import MeanOrbits, signed_deg
from skyslice.contacts.islands import find_islands
from skyslice.errors import InputError
from skyslice.files.headers import Column
from skyslice.files.reading import read_table
from skyslice.files.table import Table
from skyslice.geometry.constellation import Constellation, LeftOut, distinct_links
from skyslice.geometry.earth import to_earth_fixed
from skyslice.geometry.walker import default_cutoff_deg
from skyslice.scenario.files import Source, described
from skyslice.scenario.sky import ConstellationSettings

MAX_LINKS = 500_000
#: With given links there are no planes; ends whose nodes are nearer than this share one.
SAME_NODE_DEG = 1.0
_LINK_COLUMNS = {"a": Column("source, from, sat1"), "b": Column("destination, target, to, sat2")}


def catalogue_constellation(
    source: Source, settings: ConstellationSettings, start: datetime | None
) -> Constellation:
    """Satellites are numbered plane by plane, or in the file's order if links are given."""
    path, (records, notes) = described(source).path, read_elements(source)
    start, reasons = _screen(path, records, start, keep_all=settings.links is not None)
    orbits = MeanOrbits.of(records)
    plane_of = np.full(len(records), -1)
    if settings.links:
        table = read_table(settings.links, _LINK_COLUMNS, MAX_LINKS)
        links = table.read(lambda table: _links(table, len(records)))
        notes += table.notes
        crosses = np.abs(signed_deg(np.diff(orbits.node_deg[links])[:, 0])) > SAME_NODE_DEG
        cutoff_deg = np.where(crosses, settings.polar_cutoff_deg or 90.0, 90.0)
    else:
        shells, shell_notes = choose_shells(orbits, settings.shell, reasons)
        notes += shell_notes
        found: list[Ints] = [np.empty((0, 2), dtype=np.int64)]
        for shell in shells:
            planes = working_planes(records, orbits, shell, reasons)
            for number, plane in enumerate(planes, plane_of.max() + 1):
                plane_of[plane] = number
            if settings.lasers:
                found.append(infer_links(orbits, planes))
                reasons |= _cut_off(np.concatenate(planes), found[-1], len(records))
        links = np.concatenate(found)
        tilts = orbits.inclination_deg[links[:, 0]].tolist()
        cutoffs = [settings.polar_cutoff_deg or default_cutoff_deg(tilt) for tilt in tilts]
        cutoff_deg = np.where(plane_of[links[:, 0]] == plane_of[links[:, 1]], 90.0, cutoffs)

    used = np.array([row for row in range(len(records)) if row not in reasons])
    if not settings.links:
        used = used[np.lexsort((orbits.phase_deg[used], plane_of[used]))]
        plane_of[used] = np.unique_inverse(plane_of[used]).inverse_indices
    node_of = np.full(len(records), -1)
    node_of[used] = np.arange(len(used))
    whole = (node_of[links] >= 0).all(axis=1)
    links, rows = distinct_links(node_of[links[whole]])
    kept = [records[row] for row in used]
    return Constellation(
        names=_distinct_names(kept),
        start=start,
        positions=_propagator(kept, start),
        links=links,
        cutoff_deg=cutoff_deg[whole][rows],
        planes=plane_of[used],
        left_out=tuple(LeftOut(records[row].name, reasons[row]) for row in sorted(reasons)),
        notes=tuple(notes),
    )


def _screen(
    path: Path, records: list[Record], start: datetime | None, keep_all: bool
) -> tuple[datetime, Reasons]:
    """The start, and the records of no use then. `keep_all` spares all that SGP4 can place."""
    reasons = {} if keep_all else screening.duplicates(records, start)
    rows = [row for row in range(len(records)) if row not in reasons]
    median = screening.median_epoch([records[row] for row in rows])
    start = start or median
    screening.check_start(start, median)
    for row in rows:
        stale = None if keep_all else screening.staleness(records[row], median)
        if reason := stale or screening.failure(records[row], start):
            reasons[row] = reason
    if len(reasons) == len(records):
        first = f"{records[rows[0]].name}: {reasons[rows[0]]}"
        raise InputError(f"{path}: no record can be used ({first}); download newer elements")
    return start, reasons


def _links(table: Table, records: int) -> Ints:
    pairs = np.stack([table.integers(end, 0, records - 1) for end in _LINK_COLUMNS], axis=1)
    table.reject(pairs[:, 0] == pairs[:, 1], "it links a satellite to itself")
    return distinct_links(pairs)[0]


def _cut_off(rows: Ints, links: Ints, records: int) -> Reasons:
    """Satellites apart from the body of a shell: a station that chose one would reach nobody."""
    parts = find_islands(records, links)[rows]
    apart = rows[parts != np.bincount(parts).argmax()]
    reason = "out of reach: no laser joins it to the rest of its shell"
    return dict.fromkeys(apart.tolist(), reason) if 4 * len(apart) < len(rows) else {}


def _distinct_names(records: list[Record]) -> tuple[str, ...]:
    """A name that is shared gets the catalogue number, or the index if that is shared too."""
    counts = Counter(each.name for each in records)
    names = [f"{r.name} ({r.number})" if counts[r.name] > 1 else r.name for r in records]
    counts = Counter(names)
    return tuple(f"{name} #{i}" if counts[name] > 1 else name for i, name in enumerate(names))


def _propagator(records: list[Record], start: datetime) -> Callable[[Floats], Floats]:
    satellites = SatrecArray([each.orbit for each in records])
    day, fraction = divmod(sgp4_days(start), 1)

    def positions(seconds: Floats) -> Floats:
        days = np.full(len(seconds), SGP4_ORIGIN_JD + day)
        errors, inertial, _ = satellites.sgp4(days, fraction + seconds / 86_400)
        inertial[errors != 0] = np.nan
        return to_earth_fixed(inertial.swapaxes(0, 1), start, seconds)

    return positions
