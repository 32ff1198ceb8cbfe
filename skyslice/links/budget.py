"""The link budget: what one resource block carries between a station and its satellite."""

from typing import NamedTuple

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.geometry.earth import LIGHT_KM_S, MEAN_RADIUS_KM, elevation_deg, light_time_s
from skyslice.links.modcods import ROLL_OFF, bits_per_symbol
from skyslice.network import Network
from skyslice.scenario.radio import Carrier, Radio
from skyslice.slices import Direction

_BOLTZMANN_DB = -228.6
#: A block counts as carrying at least this, so that a slice that is cut off has a demand in blocks.
LEAST_BLOCK_BPS = 1.0


def snr_db(radio: Radio, carrier: Carrier, range_km: Floats | float) -> Floats:
    """The carrier-to-noise ratio of one block under a clear sky, after the margins."""
    free_space_db = 20 * np.log10(4 * np.pi * range_km * carrier.frequency_ghz * 1e9 / LIGHT_KM_S)
    margins_db = carrier.gas_db + carrier.scintillation_db + carrier.shadow_db
    noise_db = _BOLTZMANN_DB + 10 * np.log10(radio.block_hz(carrier)) - carrier.gain_to_noise_db_k
    return carrier.eirp_dbw_per_block - free_space_db - margins_db - noise_db


def bits_per_hz(radio: Radio, snr_db: Floats) -> Floats:
    usable_db = snr_db - radio.gap_db
    if radio.coding == "dvb-s2x":
        bits = bits_per_symbol(usable_db + 10 * np.log10(1 + ROLL_OFF)) / (1 + ROLL_OFF)
    else:
        bits = np.log1p(10 ** (usable_db / 10)) / np.log(2)
    if radio.min_snr_db is not None:
        bits = bits * (snr_db >= radio.min_snr_db)
    return np.minimum(bits, radio.max_bits_per_hz or np.inf)


def rate_per_block_bps(radio: Radio, range_km: Floats, fade_db: Floats | float = 0.0) -> Floats:
    """With a last axis for the `Direction`, as `fade_db` has if it is not one number."""
    fades_db = np.moveaxis(np.broadcast_to(fade_db, (*np.shape(range_km), len(Direction))), -1, 0)
    rates = [
        radio.block_hz(carrier) * bits_per_hz(radio, snr_db(radio, carrier, range_km) - fade)
        for carrier, fade in zip(radio.carriers, fades_db, strict=True)
    ]
    return np.maximum(np.stack(rates, axis=-1), LEAST_BLOCK_BPS)


def longest_range_km(network: Network) -> float:
    """The slant range to the highest satellite when it stands at the edge of sight."""
    ground = network.scenario.ground
    radius_km = np.nanmax(np.linalg.norm(network.sky.orbits(np.zeros(1)), axis=-1))
    mask = 0.0 if ground.max_range_km else np.radians(ground.min_elevation_deg)
    across = np.sqrt(radius_km**2 - (MEAN_RADIUS_KM * np.cos(mask)) ** 2)
    return float(min(across - MEAN_RADIUS_KM * np.sin(mask), ground.max_range_km or np.inf))


class Serving(NamedTuple):
    """For each station, the nearest satellite that it is linked to, or −1, and where it is."""

    satellites: Ints
    range_km: Floats
    elevation_deg: Floats


def serving_satellites(network: Network, t_s: float, uncovered_km: float) -> Serving:
    roles, count = network.roles, len(network.cells)
    links = [(c.a, c.b) for c in network.plan.routable(t_s, t_s) if roles.is_cell(c.b)]
    satellites, nodes = np.array(links, np.int64).reshape(-1, 2).T
    range_km = light_time_s(network.positions(t_s), satellites, nodes) * LIGHT_KM_S
    by_range = np.argsort(range_km, kind="stable")
    stations, firsts = np.unique(roles.station_at(nodes[by_range]), return_index=True)
    mask_deg = network.scenario.ground.min_elevation_deg
    serving = Serving(
        np.full(count, -1), np.full(count, uncovered_km), np.full(count, float(mask_deg))
    )
    nearest = network.positions(t_s)[satellites[by_range[firsts]]]
    serving.elevation_deg[stations] = elevation_deg(network.sky.sites[stations], nearest)
    serving.satellites[stations] = satellites[by_range[firsts]]
    serving.range_km[stations] = range_km[by_range[firsts]]
    return serving
