"""The `[rain]` table, as changes of rate in order of time."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from skyslice.errors import InputError
from skyslice.files.headers import Column
from skyslice.files.reading import read_table
from skyslice.files.table import Table
from skyslice.files.times import DATE, TIME, timeline
from skyslice.geometry.nodes import Node
from skyslice.links.attenuation import load_models
from skyslice.network import Network

_COLUMNS = {
    "time": TIME,
    "date": DATE,
    "site": Column("station, gateway, name"),
    "mm_h": Column(unit="mm/h", with_unit="rain, rate, rain rate, precipitation, *"),
}
#: Rates are rounded to a tenth of a mm/h, so that a long series needs few curves of attenuation.
_DECIMALS = 1


class RainChange(NamedTuple):
    at_s: float
    node: Node
    mm_h: float


class RainFile(NamedTuple):
    changes: list[RainChange]
    notes: list[str]


def rain_site(network: Network, name: str, place: str) -> Node:
    node, roles = network.node(name, place), network.roles
    if not (roles.is_cell(node) or roles.is_gateway(node)):
        raise InputError(f"{place}: no station {name!r} with a radio, and no such gateway")
    return node


@lru_cache(4)
def rain_changes(network: Network) -> list[RainChange]:
    settings = network.scenario.rain
    changes = [
        RainChange(0, rain_site(network, name, "rain.mm_h"), mm_h)
        for name, mm_h in settings.mm_h.items()
    ]
    changes += read_rain_file(network).changes
    if any(each.mm_h for each in changes):
        load_models("rain")
    return sorted(changes, key=lambda each: each.at_s)


@lru_cache(4)
def read_rain_file(network: Network) -> RainFile:
    if not (file := network.scenario.rain.file):
        return RainFile([], [])
    table = read_table(file, _COLUMNS)
    return RainFile(table.read(partial(_changes, network)), table.notes)


def _changes(network: Network, table: Table) -> list[RainChange]:
    settings, roles = network.scenario.rain, network.roles
    sites = range(roles.satellites, roles.cell_nodes.stop)
    nodes = table.choices("site", {network.names[node]: node for node in sites})
    at_s = settings.start_s + timeline(table, "time", series=nodes).offsets_s / settings.speed
    mm_h = np.round(table.numbers("mm_h", low=0, high=300), _DECIMALS)
    return list(map(RainChange, at_s.tolist(), nodes.tolist(), mm_h.tolist()))
