"""The controller's state, and what lies ahead, as JSON."""

import math
from datetime import timedelta
from typing import Any

from controller.openflow.session import Session
from skyslice.arrays import Floats
from skyslice.control.desired import DesiredState
from skyslice.geometry.nodes import Role
from skyslice.network import Network

Json = dict[str, Any]


def finite(value: float) -> float | None:
    """JSON has no NaN and no infinity."""
    return float(value) if math.isfinite(value) else None


def health(network: Network, session: Session | None) -> Json:
    switches = session.switches if session else 0
    planning = bool(session and session.desired and switches)
    status = "waiting" if not planning else "ok" if switches == network.nodes else "degraded"
    return {"status": status, "switches": switches, "switches_expected": network.nodes}


def state(session: Session, now: float) -> Json:
    network, names = session.network, session.network.names
    failures, seen = session.core.failures, session.core.observation
    clock = network.sky.constellation.start + timedelta(seconds=now * network.scenario.time_scale)
    keys = "peak", "mean", "last", "dropped"
    demand = {key: getattr(seen, f"{key}_bps") for key in keys} if seen else {}
    return health(network, session) | {
        "t_s": now,
        "utc": clock.isoformat(),
        "satellites": names[network.roles.span(Role.SATELLITE)],
        "gateways": names[network.roles.span(Role.GATEWAY)],
        "stations": names[network.roles.span(Role.STATION)],
        "silent": sorted(names[node] for node in failures.silent),
        "failed_links": sorted([names[each.a], names[each.b]] for each in failures.links),
        "window_start_s": seen.start_s if seen else None,
        "demand": _by_place(network, demand) if seen else [],
    }


def outlook(network: Network, desired: DesiredState | None, now: float, ahead_s: float) -> Json:
    assert desired
    names, slices = network.names, network.scenario.slices
    return {
        "t_s": now,
        "meters": _by_place(network, {"rate": desired.meters_bps}),
        "functions": [
            {"slice": slices[index].name, "position": position, "satellite": names[satellite]}
            for index, position, satellite in desired.instances
        ],
        "ground_links": [
            {
                "station": names[each.b],
                "satellite": names[each.a],
                "start_s": each.start_s,
                "end_s": finite(each.end_s),
            }
            for each in network.plan.contacts(now, now + ahead_s)
            if network.roles.is_cell(each.b)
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
        for at, (station, direction, name) in enumerate(network.pool_names())
    ]
