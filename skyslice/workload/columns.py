"""Reads the columns that workload files share: stations and slices."""

from skyslice.arrays import Ints
from skyslice.errors import InputError, suggest
from skyslice.files.headers import Column
from skyslice.files.table import Table
from skyslice.network import Network
from skyslice.slices import SliceIndex

SOURCE, DESTINATION = Column("src, from, origin"), Column("dst, dest, to, target")
SLICE = Column("slice name", is_optional=True)


def station_numbers(network: Network) -> dict[str, int]:
    return {each.name: index for index, each in enumerate(network.stations)}


def slices(network: Network, table: Table, default: str | None = None) -> Ints:
    """The column may be left out if there is a default, or the scenario has only one slice."""
    names = [each.name for each in network.scenario.slices]
    default = default or (names[0] if len(names) == 1 else None)
    if not default and "slice" not in table:
        raise InputError(f"{table.path}: no column slice; add it, with any of {', '.join(names)}")
    return table.choices("slice", {name: index for index, name in enumerate(names)}, default)


def slice_index(network: Network, name: str | None, place: str) -> SliceIndex:
    """Of a key, which likewise may be left out."""
    names = [each.name for each in network.scenario.slices]
    if name is None and len(names) == 1:
        return 0
    if name not in names:
        raise InputError(
            f"{place}: {'no such slice' if name else 'name it'}; {suggest(name or '', names)}"
        )
    return names.index(name)
