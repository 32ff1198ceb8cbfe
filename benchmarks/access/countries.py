"""Starlink's published median round trip for 39 countries, beside the model's."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linprog

from benchmarks.access.measured import read_measured
from benchmarks.options import Figures, Options
from skyslice.arrays import Floats
from skyslice.surveys.round_trips import laser_hops, round_trips
from workbench.engines import open_network

#: Routes for the fit are chosen with this, so that they owe nothing to the fitted value.
PLAIN_FIBRE_STRETCH = 1.5


class Paths(NamedTuple):
    """Round trips. Each has the shape (periods, countries)."""

    light_ms: Floats
    fibre_ms: Floats
    laser_hops: Floats
    rtt_ms: Floats

    @property
    def bent_pipe_steps_ms(self) -> Floats:
        return np.diff(self.light_ms, axis=0)[:, ~self.laser_hops.any(axis=0)].ravel()


def survey(countries: pd.DataFrame, options: Options, overrides: dict[str, Any]) -> Paths:
    stations = countries[["name", "lat", "lon"]].to_dict("records")
    start = datetime(2025, 5, 1, tzinfo=UTC) + timedelta(hours=options.seed)
    keys = {"ground.stations": stations, "start": start, **overrides}
    network = open_network("starlink-access", keys)
    rows = []
    for period in range(3 if options.quick else 40):
        graph = network.graph(15 * period + 5)
        rows.append(
            [
                (
                    2000 * graph.path_delay_s(trip.path),
                    2000 * graph.path_delay_s(trip.path[-2:]),
                    laser_hops(network, trip.path),
                    1000 * trip.rtt_s,
                )
                for trip in round_trips(network, graph)
            ]
        )
    return Paths(*np.moveaxis(np.array(rows), -1, 0))


def compare_countries(options: Options) -> tuple[Figures, Paths]:
    countries = read_measured("latency_by_country_2025-05.csv")
    measured_ms = countries.median_ms.to_numpy()
    paths = survey(countries, options, {"ground.fibre_stretch": PLAIN_FIBRE_STRETCH})
    light_ms, fibre_ms, hops, _ = (np.median(each, axis=0) for each in paths)
    # A round trip takes the access delay once, and each laser hop twice.
    terms = np.column_stack([np.ones(len(hops)), 2 * hops, fibre_ms / PLAIN_FIBRE_STRETCH])
    predicted_ms = light_ms + _left_out(terms, measured_ms - light_ms, measured_ms)
    constant_ms = _left_out(terms[:, :1], measured_ms, measured_ms)
    shipped_ms = np.median(survey(countries, options, {}).rtt_ms, axis=0)
    countries.assign(light_ms=light_ms, predicted_ms=predicted_ms, shipped_ms=shipped_ms).to_csv(
        options.out / "countries.csv", index=False
    )

    def errors_percent(model_ms: Floats) -> Floats:
        return 100 * abs(model_ms / measured_ms - 1)

    access_ms, laser_hop_ms, more_stretch = _fit(terms, measured_ms - light_ms, measured_ms)
    return {
        "country_median_error_percent": np.median(errors_percent(predicted_ms)),
        "country_mean_error_percent": errors_percent(predicted_ms).mean(),
        "country_worst_error_percent": errors_percent(predicted_ms).max(),
        "country_light_error_percent": np.median(errors_percent(light_ms)),
        "country_constant_error_percent": np.median(errors_percent(constant_ms)),
        "country_shipped_error_percent": np.median(errors_percent(shipped_ms)),
        "fitted_access_ms": access_ms,
        "fitted_laser_hop_ms": laser_hop_ms,
        "fitted_fibre_stretch": PLAIN_FIBRE_STRETCH + more_stretch,
    }, paths


def _left_out(terms: Floats, wanted_ms: Floats, scale_ms: Floats) -> Floats:
    """Each country's prediction by a fit to all the others."""
    return np.array(
        [
            terms[row] @ _fit(terms[others], wanted_ms[others], scale_ms[others])
            for row, others in enumerate(~np.eye(len(terms), dtype=bool))
        ]
    )


def _fit(terms: Floats, wanted_ms: Floats, scale_ms: Floats) -> Floats:
    """The weights, none negative, with the least sum of relative errors."""
    count, unit = terms.shape[1], np.eye(len(terms))
    costs = np.concatenate([np.zeros(count), 1 / scale_ms, 1 / scale_ms])
    return linprog(costs, A_eq=np.hstack([terms, unit, -unit]), b_eq=wanted_ms).x[:count]
