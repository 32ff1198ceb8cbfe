"""The `[rain]` table, as changes of rate in order of time."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skyslice.errors import InputError
from skyslice.files.tables import read_table
from skyslice.geometry.nodes import Node
from skyslice.links.attenuation import load_models
from skyslice.network import Network
from skyslice.workload import columns

_COLUMNS = {
    "time": ("time_s", "t_s", "timestamp", "datetime", "date_time", "time_utc", "t"),
    "site": ("station", "gateway", "name"),
    "mm_h": ("mm/h", "rain_mm_h", "rain (mm/h)", "rate_mm_h"),
}
#: Rates are rounded to a tenth of a mm/h, so that a long series needs few curves of attenuation.
_DECIMALS = 1


class RainChange(NamedTuple):
    at_s: float
    node: Node
    mm_h: float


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
    if settings.file:
        table, roles = read_table(settings.file, _COLUMNS, []), network.roles
        sites = range(roles.satellites, roles.cell_nodes.stop)
        nodes = columns.choices(table, "site", {network.names[node]: node for node in sites})
        at_s = settings.start_s + columns.times_s(table, "time") / settings.speed
        mm_h = np.round(table.numbers("mm_h", low=0, high=300), _DECIMALS)
        changes += map(RainChange, at_s.tolist(), nodes.tolist(), mm_h.tolist())
    if any(each.mm_h for each in changes):
        load_models("rain")
    return sorted(changes, key=lambda each: each.at_s)
