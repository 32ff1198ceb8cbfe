"""Rain in mm/h, against ITU-R's validation examples, and what it does to a run."""

import numpy as np
import pandas as pd
import pytest

import skyslice as api
from skyslice.links.attenuation import attenuation_db
from skyslice.scenario.sky import Site
from tests.scenarios import ACCESS

RATES = (
    "SELECT avg(rate_per_block_bps) FROM windows WHERE station = ? AND direction = 'downlink' "
    "AND t_s BETWEEN ? AND ?"
)


def test_attenuation_agrees_with_the_examples_of_p_618(reference_data):
    cases = pd.read_csv(reference_data / "reference/ITURP618-14_A_rain.csv", skiprows=[1])
    cases = cases[cases.p == 0.01]
    assert len(cases) >= 10
    for case in cases.itertuples():
        site = Site(name="x", lat=case.lat, lon=case.lon, elevation_m=1000 * case.hs)
        found_db = attenuation_db(site, case.f, np.array(case.el), case.R001, case.tau)
        assert found_db == pytest.approx(case.A_rain, abs=0.1)


def test_a_key_a_fault_and_a_series_give_the_same_rain(tmp_path):
    (series := tmp_path / "rain.csv").write_text("time,site,mm/h\n0,near,0\n3,near,30\n")
    ways = {
        "dry": {},
        "key": {"rain": {"mm_h": {"near": 30}}},
        "fault": {"faults": [{"kind": "rain", "nodes": ["near"], "at_s": 3, "rain_mm_h": 30}]},
        "series": {"rain": {"file": str(series)}},
    }
    runs = {
        name: api.simulate(ACCESS | keys, 9, out=tmp_path / name) for name, keys in ways.items()
    }
    early, late, far = (
        {name: run.rows(RATES, *values)[0][0] for name, run in runs.items()}
        for values in (("near", 0, 2), ("near", 5, 9), ("far", 5, 9))
    )
    assert early["key"] < early["dry"] == early["fault"] == early["series"]
    assert late["key"] == late["fault"] == late["series"] < 0.9 * late["dry"]
    assert len(set(far.values())) == 1


def test_traffic_leaves_a_gateway_in_heavy_rain(tmp_path):
    storm = {"kind": "rain", "nodes": ["west"], "at_s": 3, "duration_s": 4, "rain_mm_h": 80}
    wet = api.simulate(ACCESS | {"faults": [storm]}, 12, out=tmp_path / "wet")
    west, east = (
        api.simulate(ACCESS, 12, overrides={"ground.gateways": [only]}, out=tmp_path / only["name"])
        for only in ACCESS["ground"]["gateways"]
    )
    query = "SELECT avg(geometric_ms) FROM probes WHERE source = 'near' AND t_s BETWEEN ? AND ?"

    def rtt_ms(run, t_s):
        return run.rows(query, t_s, t_s + 1)[0][0]

    assert rtt_ms(wet, 1) == pytest.approx(rtt_ms(west, 1))
    assert rtt_ms(wet, 5) == pytest.approx(rtt_ms(east, 5)) != rtt_ms(west, 5)
    assert rtt_ms(wet, 10) == pytest.approx(rtt_ms(west, 10))


def test_rain_needs_a_site_with_an_antenna():
    with pytest.raises(api.InputError, match=r"rain\.mm_h: no station 'pop' with a radio"):
        api.simulate(ACCESS | {"rain": {"mm_h": {"pop": 5}}}, 2)
