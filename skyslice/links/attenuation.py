"""What rain takes from a link, by ITU-R P.618, P.838 and P.839 as the package `itur` has them."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError
from skyslice.geometry.nodes import Node
from skyslice.links.modcods import bits_per_symbol
from skyslice.network import Network
from skyslice.scenario.sky import Site

#: A controller routes round a gateway whose feeder links keep less than this share of their rate,
#: judged at a usual elevation.
FADED_SHARE, USUAL_ELEVATION_DEG = 0.5, 40.0
#: The tilt of circular polarisation.
CIRCULAR_DEG = 45.0
_ELEVATIONS_DEG = np.concatenate([np.arange(5, 30, 0.25), np.arange(30.0, 91)], dtype=float)


class Rain(NamedTuple):
    """At one site: a rate, or a fade that is the same at every frequency."""

    mm_h: float = 0.0
    fade_db: float = 0.0


def load_models(place: str) -> None:
    """Call it before rain is due. `place` is the key that asks for it."""
    try:
        _by_elevation_db(Site(name="anywhere", lat=0, lon=0), 12, 1)
    except ImportError:
        raise InputError(
            f"{place}: rain in mm/h needs the package itur; run pip install 'skyslice[rain]', or "
            "give a rain fault's fade_db"
        ) from None


def attenuation_db(
    site: Site,
    frequency_ghz: float,
    elevation_deg: Floats,
    mm_h: float,
    tilt_deg: float = CIRCULAR_DEG,
) -> Floats:
    """P.618 gives it for the rate that is exceeded 0.01% of the time. Here that is `mm_h`."""
    from itur.models import itu618

    found = itu618.rain_attenuation(
        site.lat,
        (site.lon + 180) % 360 - 180,
        frequency_ghz,
        elevation_deg,
        hs=site.elevation_m / 1000,
        p=0.01,
        R001=mm_h,
        tau=tilt_deg,
    )
    return np.asarray(found.value)


@lru_cache(4096)
def _by_elevation_db(site: Site, frequency_ghz: float, mm_h: float) -> Floats:
    return attenuation_db(site, frequency_ghz, _ELEVATIONS_DEG, mm_h)


def fades_db(
    network: Network,
    rain: Mapping[Node, Rain],
    nodes: Ints,
    elevation_deg: Floats,
    frequencies_ghz: Sequence[float],
) -> Floats:
    """For links from these stations or gateways, shape (links, frequencies)."""
    fade_db = np.zeros((len(nodes), len(frequencies_ghz)))
    for node, (mm_h, flat_db) in rain.items():
        rows, site = nodes == node, network.sky.on_ground[node - network.satellites]
        fade_db[rows] = flat_db
        for column, ghz in enumerate(frequencies_ghz if mm_h and rows.any() else ()):
            curve_db = _by_elevation_db(site, ghz, mm_h)
            fade_db[rows, column] += np.interp(elevation_deg[rows], _ELEVATIONS_DEG, curve_db)
    return fade_db


def cell_fades_db(
    network: Network, rain: Mapping[Node, Rain], nodes: Ints, elevation_deg: Floats
) -> Floats:
    """With a last axis for the `Direction`."""
    frequencies_ghz = [each.frequency_ghz for each in network.scenario.radio.carriers]
    return fades_db(network, rain, nodes, elevation_deg, frequencies_ghz)


def feeder_shares(
    network: Network, rain: Mapping[Node, Rain], gateways: Ints, elevation_deg: Floats
) -> Floats:
    """The share of its rate that each feeder link keeps, with a last axis for the `Direction`."""
    feeder = network.scenario.links.feeder
    frequencies_ghz = feeder.uplink_ghz, feeder.downlink_ghz
    snr_db = feeder.snr_db - fades_db(network, rain, gateways, elevation_deg, frequencies_ghz)
    return bits_per_symbol(snr_db) / bits_per_symbol(np.array(feeder.snr_db))


def faded_gateways(network: Network, rain: Mapping[Node, Rain]) -> frozenset[Node]:
    wet = np.array([node for node in rain if network.roles.is_gateway(node)], int)
    shares = feeder_shares(network, rain, wet, np.full(len(wet), USUAL_ELEVATION_DEG))
    return frozenset(wet[shares.min(axis=1) < FADED_SHARE].tolist())
