import gzip
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyslice.errors import InputError
from skyslice.geometry.build import build_constellation
from skyslice.geometry.earth import latitude_deg
from skyslice.scenario.sky import ConstellationSettings

EPOCH = datetime(2025, 3, 1, tzinfo=UTC)
ORBIT_S = np.arange(0, 6600, 120.0)


def degrees(constellation):
    return np.bincount(constellation.links.ravel(), minlength=len(constellation.names))


def reasons(constellation):
    return {each.name: each.reason for each in constellation.left_out}


def neighbours(constellation, name):
    node = constellation.names.index(name)
    links = constellation.links[(constellation.links == node).any(axis=1)]
    return {constellation.names[other] for other in links.ravel()} - {name}


def test_iridium_is_six_planes_of_eleven_with_a_seam(reference_data):
    path = reference_data / "elements/iridium_next_2025.tle"
    iridium = build_constellation(ConstellationSettings(elements=path), None)
    assert np.bincount(iridium.planes).tolist() == [11] * 6
    assert len(iridium.left_out) == 14
    assert sum(each.reason.startswith("spare: 2.") for each in iridium.left_out) == 1
    assert f"{iridium.start:%F}" == "2025-04-23"
    apart = np.abs(np.diff(iridium.planes[iridium.links])[:, 0])
    assert np.bincount(apart).tolist() == [66, 55]
    positions = iridium.positions(ORBIT_S)
    working = iridium.link_margin(positions) > 0
    highest = np.abs(latitude_deg(positions))[:, iridium.links].max(axis=-1)
    assert working[:, apart == 0].all()
    assert (working[:, apart == 1] == (highest[:, apart == 1] < 70)).all()


@pytest.mark.parametrize(
    ("name", "records", "choice", "planes", "used"),
    [
        ("oneweb_2022.tle", 426, 1, (11, 11), (360, 370)),
        ("starlink_2022.tle", 3023, 1, (72, 73), (1280, 1296)),
        ("starlink_2022.tle", 3023, {"inclination_deg": 97.6}, (2, 3), (70, 95)),
        ("starlink_omm_2025.json.gz", 7483, 2, (28, 28), (1250, 1296)),
        ("starlink_omm_celestrak.csv", 10_634, 3, (72, 72), (900, 1045)),
        ("sample_omm.xml", 1, 1, (1, 1), (1, 1)),
    ],
)
def test_real_catalogues(reference_data, tmp_path, name, records, choice, planes, used):
    path = reference_data / "elements" / name
    if path.suffix == ".gz":
        (tmp_path / "omm.json").write_bytes(gzip.decompress(path.read_bytes()))
        path = tmp_path / "omm.json"
    found = build_constellation(ConstellationSettings(elements=path, shell=choice), None)
    assert len(set(found.names)) + len(found.left_out) == records
    assert used[0] <= len(found.names) <= used[1]
    assert planes[0] <= found.planes.max() + 1 <= planes[1]
    assert degrees(found).max() <= 4
    assert (found.link_margin(found.positions(ORBIT_S)) > 0).any(axis=0).all()


@given(
    st.integers(4, 12).map(lambda n: 2 * n), st.integers(12, 24), st.floats(0, 359), st.randoms()
)
def test_a_delta_shell_is_a_full_grid_in_any_order(shell, build, planes, slots, node, random):
    records = shell(planes, slots, km=1200, first_node=node)
    random.shuffle(records)
    found = build(records)
    assert np.bincount(found.planes).tolist() == [slots] * planes
    assert (degrees(found) == 4).all()


@given(st.sets(st.integers(0, 239), max_size=120))
def test_a_half_built_shell_accounts_for_every_record(shell, build, missing):
    records = [r for row, r in enumerate(shell(12, 20, 87, 1200, 180)) if row not in missing]
    found = build(records)
    assert sorted([*found.names, *reasons(found)]) == sorted(r["OBJECT_NAME"] for r in records)
    assert degrees(found).max() <= 4
    for a, b in found.links:
        assert abs(int(found.names[a].split("-")[1]) - int(found.names[b].split("-")[1])) <= 3


def test_a_ring_bridges_a_gap_unless_the_earth_is_in_the_way(shell, build):
    ring = shell(1, 20)
    assert neighbours(build(ring[1:]), "s-0-1") == {"s-0-19", "s-0-2"}
    assert neighbours(build(ring[2:]), "s-0-2") == {"s-0-3"}


def test_planes_flown_at_stepped_altitudes_are_one_shell(shell, build):
    found = build(shell(12, 20, 87.9, 1180, 180, stair_km=4))
    assert len(found.names) == 240
    assert not found.notes


def test_each_unused_record_has_its_reason(shell, build):
    records = [r | {"NORAD_CAT_ID": n} for n, r in enumerate(shell(8, 20, km=1200), 1)]
    extra = {
        "duplicate": {"NORAD_CAT_ID": 1, "EPOCH": "2025-02-28T00:00:00"},
        "stale": {"EPOCH": "2024-12-01T00:00:00"},
        "decayed": {"MEAN_MOTION": 16.6},
        "propagation error": {"MEAN_MOTION": 16, "BSTAR": 0.5, "EPOCH": "2025-02-20T00:00:00"},
        "spare: 2.0° from s-0-0": {"MEAN_ANOMALY": 358},
        "spare, or raising": {"MEAN_MOTION": 15},
        "spare or retired": {"MEAN_MOTION": 13},
        "in no shell": {"INCLINATION": 20},
    }
    base = records[0] | {"NORAD_CAT_ID": 0}
    found = build([base | {"OBJECT_NAME": why} | own for why, own in extra.items()] + records)
    assert len(found.names) == 160
    assert {name: why[: len(name)] for name, why in reasons(found).items()} == {k: k for k in extra}


@pytest.mark.parametrize(
    ("choice", "tags"),
    [
        (1, {"a"}),
        (3, {"c"}),
        ({"inclination_deg": 53}, {"a"}),
        ({"inclination_deg": 53, "altitude_km": 1190}, {"b"}),
        ("all", {"a", "b", "c"}),
    ],
)
def test_the_scenario_picks_a_shell(shell, build, choice, tags):
    records = shell(10, 20, km=1200, tag="a") + shell(8, 20, km=1192, tag="b")
    records += shell(6, 11, 86.4, 780, 180, tag="c")
    found = build(records, shell=choice)
    assert {name[0] for name in found.names} == tags
    assert all(found.names[a][0] == found.names[b][0] for a, b in found.links)
    assert all(why.startswith("another shell") for why in reasons(found).values())
    assert "3: 86.4° at 777 km (66 satellites)" in found.notes[0]


@pytest.mark.parametrize("choice", [2, {"inclination_deg": 70}])
def test_a_missing_shell_lists_those_there_are(shell, build, choice):
    with pytest.raises(InputError, match=r"no such shell; pick 1: 53\.0°"):
        build(shell(4, 10), shell=choice)


@pytest.mark.parametrize("days", [-15, 30, 4000])
def test_a_start_far_from_the_epochs_is_refused(shell, build, days):
    with pytest.raises(InputError, match="median epoch, 2025-03-01T00:00:00Z"):
        build(shell(2, 2), EPOCH + timedelta(days))


def test_planes_are_found_at_the_start_though_epochs_differ(shell, build):
    records = shell(36, 20)
    # In a day, a node at 53° and 550 km drifts 4.5° west.
    late = records[0] | {"EPOCH": "2025-03-02T00:00:00", "RA_OF_ASC_NODE": 355.5}
    found = build([late, *records[1:]])
    assert found.start == EPOCH
    assert found.planes.max() + 1 == 36


def test_given_links_keep_every_record_in_order(shell, build, tmp_path):
    links = tmp_path / "links.csv"
    links.write_text("A;B\n0;1\n1;0\n4;2\n")
    records = shell(1, 3, tag="z") + shell(1, 2, km=900, tag="a")
    found = build(records, links=links)
    assert found.names == tuple(r["OBJECT_NAME"] for r in records)
    assert found.links.tolist() == [[0, 1], [2, 4]]
    for text, message in [("0,5", "line 2: b is 5; it must be from 0 to 4"), ("3,3", "itself")]:
        links.write_text(f"a,b\n{text}\n")
        with pytest.raises(InputError, match=message):
            build(records, links=links)


def test_lasers_can_be_off_and_shared_names_are_told_apart(shell, build):
    found = build([r | {"OBJECT_NAME": "TBA"} for r in shell(4, 12)], lasers=False)
    assert len(set(found.names)) == 48
    assert found.links.shape == (0, 2)


def test_nodes_with_no_gaps_are_not_one_plane(shell, build):
    records = shell(1500, 1)
    found = build([r | {"MEAN_ANOMALY": n * 137.5 % 360} for n, r in enumerate(records)])
    assert found.planes.max() + 1 == 72
    assert (found.link_margin(found.positions(ORBIT_S)) > 0).all()
