"""The stretch of routes under the default antennas and choice, for few stations and for many."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import track

from benchmarks.options import Figures
from skyslice.geometry.walker import DEFAULT_START
from skyslice.network import Network
from skyslice.scenario import load_scenario, parse_scenario
from skyslice.surveys.stretch import survey_routes

WALKER_SHELLS = "starlink", "kuiper", "telesat", "oneweb", "iridium"
#: These are measured too, where the reference data is beside the checkout.
ELEMENTS = Path(__file__).parents[3] / "shared" / "data" / "elements"
ELEMENT_FILES = "starlink_2022.tle", "starlink_omm_celestrak.csv"
#: A small network has from 2 to 6 of the cities, one network of each size.
FEW = range(2, 7)
SPAN_S, QUICK_SPAN_S = 3000, 400
MOMENTS, QUICK_MOMENTS = 60, 12

Table = dict[str, Any]


def stretch(cities: list[Table], quick: bool, rng: np.random.Generator) -> Figures:
    """Each constellation's figures, then the worst of them."""
    skies = _skies(quick, rng)
    figures: Figures = {}
    for name, sky in track(skies.items(), "Planning contacts", transient=True):
        few = [[cities[n] for n in rng.choice(len(cities), size, replace=False)] for size in FEW]
        for size, groups in (("few", few), ("many", [cities])):
            measured = _measure(sky, groups, quick)
            figures |= {f"{key}_{name}_{size}": value for key, value in measured.items()}
    worst = {
        key: max(figures[f"{key}_{name}_{size}"] for name in skies for size in ("few", "many"))
        for key in measured
    }
    return worst | figures


def _skies(quick: bool, rng: np.random.Generator) -> dict[str, Table]:
    """Scenarios without stations. Walker shells start at a random time of day."""
    skies: dict[str, Table] = {
        name: {
            "start": DEFAULT_START + timedelta(days=rng.uniform()),
            "constellation": {"walker": load_scenario(name).constellation.walker},
        }
        for name in WALKER_SHELLS[: 2 if quick else None]
    }
    files = [] if quick else [ELEMENTS / name for name in ELEMENT_FILES]
    for path in filter(Path.is_file, files):
        skies[path.stem] = {"constellation": {"elements": path}}
        skies[f"{path.stem}_all_shells"] = {"constellation": {"elements": path, "shell": "all"}}
    return skies


def _measure(sky: Table, groups: list[list[Table]], quick: bool) -> Figures:
    span_s, moments = (QUICK_SPAN_S, QUICK_MOMENTS) if quick else (SPAN_S, MOMENTS)
    networks = [Network(parse_scenario(sky | {"ground": {"stations": each}})) for each in groups]
    surveys = [survey_routes(network, span_s, moments) for network in networks]
    median, p90 = np.quantile(np.concatenate([each.stretches for each in surveys]), [0.5, 0.9])
    pairs = [each.planned_s.size for each in surveys]
    handovers = sum(len(network.plan.handovers(0, span_s)) for network in networks)
    return {
        "route_stretch": median,
        "route_stretch_p90": p90,
        "avoidable_unreachable_share": float(
            np.average([each.avoidable_share for each in surveys], weights=pairs)
        ),
        "handovers_per_station_hour": handovers / sum(map(len, groups)) * 3600 / span_s,
    }
