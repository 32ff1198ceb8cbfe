from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.openflow import shapes
from controller.openflow.encoding import Shape, serialise
from controller.openflow.families import FAMILIES
from controller.openflow.framework import ofp
from controller.openflow.meters import StationMeters
from skyslice.addresses import FEW_STATIONS_MASK, STATION_MASK
from skyslice.control.metering import band


def reading(age_s, offered, dropped=0):
    bands = [SimpleNamespace(byte_band_count=dropped)]
    counters = {"duration_sec": 0, "duration_nsec": age_s * 1e9, "byte_in_count": offered}
    return [SimpleNamespace(meter_id=meter, band_stats=bands, **counters) for meter in (1, 2)]


def primed():
    meters, out = StationMeters(1), []
    meters.reconcile({1: band(1e6), 2: band(1e6)}, out)
    meters.read(0, out)
    meters.take(reading(1.0, 500))
    return meters


def test_no_bytes_are_missed_when_a_change_zeroes_the_counters():
    meters, out = primed(), []
    meters.set_rates(np.full((2, 1), 2e6), out)
    assert [each[1] for each in out] == [ofp.OFPT_MULTIPART_REQUEST, *[ofp.OFPT_METER_MOD] * 2]
    meters.read(1, out)
    assert meters.take(reading(1.05, 800, 10)) is None
    sample, counts, _ = meters.take(reading(1.2, 400, 20))
    assert (sample, [each[0, 0] for each in counts]) == (1, pytest.approx([0.2, 700, 30]))


def test_counters_that_fall_give_no_sample_rather_than_a_negative_one():
    meters = primed()
    meters.read(1, [])
    assert np.isnan(meters.take(reading(1.2, 100))[1]).all()


def test_a_steady_rate_stops_changing_its_meter():
    meters, sent = primed(), []
    for _ in range(4):
        meters.set_rates(np.full((2, 1), 2e6), out := [])
        sent.append(len(out))
    assert sent == [3, 0, 0, 0]


@given(st.floats(0, 1e11))
def test_a_meter_has_the_rate_that_was_allocated(rate_bps):
    kbps, burst = band(rate_bps)
    assert 1 <= kbps < 2**32
    assert burst >= 4 * 12
    if 1e3 < rate_bps < 4e9:
        assert 1e3 * kbps == pytest.approx(rate_bps, abs=500)


@given(st.data())
def test_packed_rules_are_the_librarys_own_bytes(data):
    every = [each for each in vars(shapes).values() if isinstance(each, Shape)]
    every.append(shapes.admit_path_probe(10 << 24))
    mask = data.draw(st.sampled_from([STATION_MASK, FEW_STATIONS_MASK]))
    family, is_metered = data.draw(st.sampled_from(FAMILIES)), data.draw(st.booleans())
    every += [*shapes.PASS_ARRIVING, shapes.enter_overlay(range(8, 16))]
    every += [
        shapes.admit(family, 10 << 24, mask, is_metered),
        shapes.deliver(family, mask, is_metered),
    ]
    every += [each(family) for each in (shapes.admit_onboard, shapes.pop_label, shapes.pop_onboard)]
    assert len(every) > 15
    for shape in every:
        numbers = {name: data.draw(st.integers(0, mask)) for name in ("priority", *shape.fields)}
        rule = shape.rule(**numbers)
        assert rule.add(7) == serialise(rule.message(7))
