"""A free-space link budget: what one resource block carries between a station and its satellite."""

import numpy as np

from skyslice.arrays import Floats
from skyslice.geometry.earth import LIGHT_KM_S, MEAN_RADIUS_KM
from skyslice.network import Network, light_time_s
from skyslice.scenario.links import Radio

_BOLTZMANN_DB = -228.6


def rate_per_block_bps(radio: Radio, range_km: Floats, fade_db: Floats | float = 0.0) -> Floats:
    """Shannon's rate for one block, with a last axis for the `Direction`."""
    bandwidth_hz = 1e3 * radio.block_khz
    rates = []
    for carrier in (radio.uplink, radio.downlink):
        loss_db = 20 * np.log10(4 * np.pi * range_km * carrier.frequency_ghz * 1e9 / LIGHT_KM_S)
        noise_db = _BOLTZMANN_DB + 10 * np.log10(bandwidth_hz) - carrier.gain_to_noise_db_k
        snr_db = carrier.eirp_dbw_per_block - loss_db - fade_db - noise_db
        rates.append(bandwidth_hz * np.log1p(10 ** (snr_db / 10)) / np.log(2))
    return np.stack(rates, axis=-1)


def longest_range_km(network: Network) -> float:
    """The slant range to the highest satellite when it stands at the edge of sight."""
    ground = network.scenario.ground
    radius_km = np.nanmax(np.linalg.norm(network.sky.orbits(np.zeros(1)), axis=-1))
    mask = 0.0 if ground.max_range_km else np.radians(ground.min_elevation_deg)
    across = np.sqrt(radius_km**2 - (MEAN_RADIUS_KM * np.cos(mask)) ** 2)
    return float(min(across - MEAN_RADIUS_KM * np.sin(mask), ground.max_range_km or np.inf))


def station_ranges_km(network: Network, t_s: float, uncovered_km: float) -> Floats:
    """Each station's distance to the nearest satellite that it is linked to."""
    roles = network.roles
    links = [(c.a, c.b) for c in network.plan.routable(t_s, t_s) if roles.is_station(c.b)]
    satellites, stations = np.array(links, np.int64).reshape(-1, 2).T
    ranges = np.full(len(network.stations), np.inf)
    delay_s = light_time_s(network.positions(t_s), satellites, stations)
    np.minimum.at(ranges, roles.station_at(stations), delay_s)
    return np.where(np.isinf(ranges), uncovered_km, ranges * LIGHT_KM_S)
