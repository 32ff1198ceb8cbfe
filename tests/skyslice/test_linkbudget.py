import numpy as np
import pytest

from skyslice.links.budget import longest_range_km, rate_per_block_bps, station_ranges_km
from skyslice.network import Network
from skyslice.scenario import load_scenario
from skyslice.scenario.links import Radio


def test_against_the_textbook_formula():
    # Free-space loss is 92.45 + 20 log(km) + 20 log(GHz) dB: 158.47 dB at 1,000 km and 2 GHz.
    # Noise in 180 kHz is −176.05 dBW/K, so these figures give an SNR of 10 dB.
    carrier = {"frequency_ghz": 2, "eirp_dbw_per_block": -8.58, "gain_to_noise_db_k": 1}
    radio = Radio(uplink=carrier)
    assert rate_per_block_bps(radio, np.array(1000.0))[0] == pytest.approx(
        180e3 * np.log2(11), rel=1e-3
    )
    assert rate_per_block_bps(radio, np.array(1000.0), 10)[0] == pytest.approx(180e3, rel=1e-3)


def test_stations_are_between_the_altitude_and_the_edge_of_sight():
    network = Network(load_scenario())
    ranges_km = np.array([station_ranges_km(network, t_s, np.nan) for t_s in range(0, 300, 7)])
    assert longest_range_km(network) == pytest.approx(3479, abs=1)
    assert 1385 < ranges_km.min() < ranges_km.max() < 3490
