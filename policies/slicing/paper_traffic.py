"""The paper's satellites and users (§2.1, §4.1), drawn for a whole episode at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skyslice.arrays import Complexes, Floats, Ints

WINDOW_S = 10.0
ALTITUDE_KM = 350.0
RING_KM, WANDER_KM, AREA_KM = 40.0, 30.0, 20.0
ARRIVAL_GAP_S, STAY_S = 6.0, 30.0
POWER_DBM, GAIN_DBI, NOISE_DBM, PATH_LOSS_EXPONENT = 33.01, 43.3, -121.45, 2.5
USER_BPS, BLOCK_HZ = 10e6, 180e3

#: The multiple of the arrival rate in each window.
LOADS: dict[str, Callable[[Ints], Floats]] = {
    "steady": lambda n: np.ones(len(n)),
    "diurnal": lambda n: 1 + 0.6 * np.sin(2 * np.pi * n / 500),
    "step": lambda n: np.where((n >= 500) & (n < 1000), 2.0, 1.0),
    "flash": lambda n: np.where((n >= 400) & (n % 400 < 30), 3.0, 1.0),
    "heavy": lambda n: np.full(len(n), 6.0),
}


@dataclass(frozen=True)
class Traffic:
    """A visit is one user's time in one window. Visits are in order of window, then arrival."""

    #: (windows, slices): each satellite's place over the ground, in km.
    satellites: Complexes
    #: (windows + 1,): where each window's visits begin.
    first_visit: Ints
    #: For each visit: the user's place, and its start and end, in windows from the window's start.
    place: Complexes
    start: Floats
    end: Floats
    #: (windows, slices): blocks that the users nearest to each satellite need.
    requested: Floats
    peak: Floats


def blocks_needed(ground_km: Floats) -> Floats:
    """Eq. 1 and 5, for a user this far from the point below the satellite."""
    metres = 1e3 * np.hypot(ground_km, ALTITUDE_KM)
    snr = 10 ** ((POWER_DBM + GAIN_DBI - NOISE_DBM) / 10) * metres**-PATH_LOSS_EXPONENT
    return np.ceil(USER_BPS / (BLOCK_HZ * np.log2(1 + snr)))


def _in_disc(rng: np.random.Generator, radius: float, shape: int | tuple[int, int]) -> Complexes:
    return radius * np.sqrt(rng.random(shape)) * np.exp(2j * np.pi * rng.random(shape))


def area_shares(satellites: Complexes, points: int = 512) -> Floats:
    """The share of the user area that is nearest to each satellite, on a sunflower grid."""
    rank = np.arange(points) + 0.5
    grid = AREA_KM * np.sqrt(rank / points) * np.exp(1j * np.pi * (1 + 5**0.5) * rank)
    across = np.stack([-2 * grid.real, -2 * grid.imag, np.ones(points)], axis=1)
    shares = np.empty(satellites.shape)
    for row, places in zip(shares, satellites, strict=True):
        nearest = (across @ np.array([places.real, places.imag, abs(places) ** 2])).argmin(axis=1)
        row[:] = np.bincount(nearest, minlength=len(row)) / points
    return shares


def draw_traffic(rng: np.random.Generator, load: Floats, slices: int) -> Traffic:
    """One window for each entry of `load`, starting in the steady state of the first."""
    windows, stay = len(load), STAY_S / WINDOW_S
    centres = RING_KM * np.exp(2j * np.pi * np.arange(slices) / slices)
    satellites = centres + _in_disc(rng, WANDER_KM, (windows, slices))

    arrivals = rng.poisson(load * WINDOW_S / ARRIVAL_GAP_S)
    present = np.zeros(rng.poisson(load[0] * STAY_S / ARRIVAL_GAP_S))
    later = np.sort(np.repeat(np.arange(windows), arrivals) + rng.random(arrivals.sum()))
    arrive = np.concatenate([present, later])
    leave = arrive + rng.exponential(stay, len(arrive))
    homes = _in_disc(rng, AREA_KM, len(arrive))

    first = arrive.astype(int)
    spans = np.minimum(leave.astype(int), windows - 1) - first + 1
    user = np.repeat(np.arange(len(arrive)), spans)
    window = first[user] + np.arange(len(user)) - np.repeat(spans.cumsum() - spans, spans)
    order = np.argsort(window, kind="stable")
    user, window = user[order], window[order]
    start, end = np.maximum(arrive[user] - window, 0), np.minimum(leave[user] - window, 1)

    distances = abs(satellites[window] - homes[user, None])
    cell = window * slices + distances.argmin(axis=1)
    need = blocks_needed(distances.min(axis=1))
    requested = np.bincount(cell, need * (start == 0), windows * slices)
    # Every visit ends within its window, so one running sum restarts at 0 in each cell.
    cells = np.tile(cell, 2)
    events = np.lexsort((np.concatenate([start, end]), cells))
    peak = np.zeros(windows * slices)
    np.maximum.at(peak, cells[events], np.concatenate([need, -need])[events].cumsum())
    return Traffic(
        satellites,
        np.searchsorted(window, np.arange(windows + 1)),
        homes[user],
        start,
        end,
        requested.reshape(windows, slices).astype(float),
        peak.reshape(windows, slices),
    )


def spill_over(traffic: Traffic, window: int, blocks: Ints) -> tuple[Floats, int]:
    """Peaks, and users whom nobody served, when a refused user asks the next nearest satellite.

    A request counts at every satellite that was asked, for as long as the user stays.
    """
    visits = range(traffic.first_visit[window], traffic.first_visit[window + 1])
    asked, held = np.zeros((2, len(visits), len(blocks)))
    peak, unserved = np.zeros(len(blocks)), 0
    for row, visit in enumerate(visits):
        staying = traffic.end[visits.start : visits.stop] > traffic.start[visit]
        free = blocks - staying @ held
        distances = abs(traffic.satellites[window] - traffic.place[visit])
        need = blocks_needed(distances)
        for satellite in np.argsort(distances):
            asked[row, satellite] = need[satellite]
            if need[satellite] <= free[satellite]:
                held[row, satellite] = need[satellite]
                break
        else:
            unserved += 1
        peak = np.maximum(peak, staying @ asked)
    return peak, unserved
