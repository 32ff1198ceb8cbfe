"""The controller's state and plan as JSON."""

import math
from collections.abc import Iterator
from datetime import timedelta
from itertools import product
from typing import Any

from controller.openflow.session import Session
from skyslice.arrays import Floats
from skyslice.control import Plan
from skyslice.linkbudget import DIRECTIONS
from skyslice.network import Network

Json = dict[str, Any]


def finite(value: float) -> float | None:
    """JSON has no NaN and no infinity."""
    return float(value) if math.isfinite(value) else None


def pool_places(network: Network) -> Iterator[tuple[str, str, str]]:
    """Station, direction and slice, in the order of a flattened array about slicing."""
    stations = (each.name for each in network.stations)
    return product(stations, DIRECTIONS, (each.name for each in network.scenario.slices))


def health(network: Network, session: Session | None) -> Json:
    switches = session.switches if session else 0
    planning = bool(session and session.plan and switches)
    status = "waiting" if not planning else "ok" if switches == network.nodes else "degraded"
    return {"status": status, "switches": switches, "switches_expected": network.nodes}


def state(session: Session, now: float) -> Json:
    core, names = session.core, session.core.network.names
    network, seen = core.network, core.observation
    clock = network.sky.constellation.start + timedelta(seconds=now * network.scenario.time_scale)
    keys = "peak", "mean", "last", "dropped"
    demand = {key: getattr(seen, f"{key}_bps") for key in keys} if seen else {}
    return health(network, session) | {
        "t_s": now,
        "utc": clock.isoformat(),
        "satellites": names[: network.satellites],
        "stations": names[network.satellites :],
        "silent": sorted(names[node] for node in core.health.silent),
        "failed_links": sorted([names[each.a], names[each.b]] for each in core.health.failed),
        "window_start_s": seen.start_s if seen else None,
        "demand": _by_place(network, demand) if seen else [],
    }


def plan(network: Network, decided: Plan | None, now: float, ahead_s: float) -> Json:
    assert decided
    names, slices = network.names, network.scenario.slices
    return {
        "t_s": now,
        "meters": _by_place(network, {"rate": decided.meters_bps}),
        "functions": [
            {"slice": slices[index].name, "position": position, "satellite": names[satellite]}
            for index, position, satellite in decided.instances
        ],
        "ground_links": [
            {
                "station": names[each.b],
                "satellite": names[each.a],
                "start_s": each.start_s,
                "end_s": finite(each.end_s),
            }
            for each in network.plan.contacts(now, now + ahead_s)
            if each.b >= network.satellites
        ],
        "handovers": [
            {
                "t_s": each.t_s,
                "station": names[each.station],
                "old": names[each.old],
                "new": names[each.new],
                "overlapped": each.overlapped,
            }
            for each in network.plan.handovers(now, now + ahead_s)
        ],
    }


def _by_place(network: Network, rates_bps: dict[str, Floats]) -> list[Json]:
    return [
        {"station": station, "direction": direction, "slice": name}
        | {f"{key}_mbps": finite(rates.item(at) / 1e6) for key, rates in rates_bps.items()}
        for at, (station, direction, name) in enumerate(pool_places(network))
    ]
