import numpy as np
import pandas as pd
import pytest

from skyslice.links.budget import (
    bits_per_hz,
    longest_range_km,
    rate_per_block_bps,
    serving_satellites,
    snr_db,
)
from skyslice.links.modcods import bits_per_symbol
from skyslice.network import Network
from skyslice.scenario import load_scenario
from skyslice.scenario.radio import Radio
from skyslice.scenario.sources import builtin_names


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
    ranges_km = np.array(
        [serving_satellites(network, t_s, np.nan).range_km for t_s in range(0, 300, 7)]
    )
    assert longest_range_km(network) == pytest.approx(3479, abs=1)
    assert 1385 < ranges_km.min() < ranges_km.max() < 3490


def test_the_presets_give_the_link_budgets_of_tr_38_821(reference_data):
    # Its satellite is 600 km high, at 30° of elevation.
    range_km = np.sqrt(6971**2 - (6371 * np.cos(np.pi / 6)) ** 2) - 6371 / 2
    table = pd.read_csv(reference_data / "reference" / "tr38821_link_budgets.csv")
    assert len(table) == 4
    for row in table.itertuples():
        radio = Radio(preset={"SC6": "vsat", "SC9": "handheld"}[row.case])
        carrier = getattr(radio, f"{row.direction}link")
        assert snr_db(radio, carrier, range_km) == pytest.approx(row.cnr_db, abs=0.2)


def test_a_link_takes_the_best_modcod_that_the_standard_allows(reference_data):
    table = pd.read_csv(reference_data / "reference" / "dvbs2x_modcods.csv")
    for esn0_db in [*table["esn0_db"], *(table["esn0_db"] - 0.001), 40]:
        usable = table["bits_per_symbol"][table["esn0_db"] <= esn0_db]
        assert bits_per_symbol(esn0_db) == max(usable, default=0)


def test_the_gap_the_floor_and_the_cap():
    radio = Radio(gap_db=3, min_snr_db=-5, max_bits_per_hz=4)
    assert bits_per_hz(radio, np.array([-5.1, 3, 30])).tolist() == pytest.approx([0, 1, 4])
    sweep_db = np.linspace(-10, 30, 400)
    coded = bits_per_hz(Radio(coding="dvb-s2x"), sweep_db)
    assert (np.diff(coded) >= 0).all()
    assert (coded < bits_per_hz(Radio(), sweep_db)).all()


def test_a_key_of_the_scenario_wins_over_its_preset():
    radio = load_scenario("default", {"radio.uplink.gas_db": 2, "radio.beam_km": 5}).radio
    assert (radio.uplink.gas_db, radio.uplink.frequency_ghz, radio.beam_km) == (2, 30, 5)
    assert Radio(**radio.model_dump()) == radio


@pytest.mark.parametrize("name", builtin_names())
def test_every_built_in_link_closes_at_the_edge_of_sight_with_a_plausible_cell(name):
    network = Network(load_scenario(name))
    edge_bps = rate_per_block_bps(network.scenario.radio, np.array(longest_range_km(network)))
    cell_mbps = network.pool_blocks[0] * edge_bps[1] / 1e6
    assert 0.3 < cell_mbps < 1 if name == "iridium" else 30 < cell_mbps < 1000
