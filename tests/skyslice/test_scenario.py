import pytest

from controller.checks import check_network
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.scenario import load_scenario

SMALLEST = """
[constellation]
walker = { inclination_deg = 50, satellites = 48, planes = 8, phasing = 1, altitude_km = 1400 }
[ground]
stations = [{ name = "Zürich", lat = 47.4, lon = 8.5 }]
"""


@pytest.mark.parametrize("saved", [SMALLEST, "\ufeff" + SMALLEST, SMALLEST.replace("\n", "\r\n")])
def test_the_smallest_scenario_has_defaults_however_it_is_saved(tmp_path, saved):
    (path := tmp_path / "s.toml").write_bytes(saved.encode())
    scenario = load_scenario(path)
    assert (scenario.time_scale, scenario.ground.antennas) == (1, 4)
    assert [each.name for each in scenario.slices] == ["default"]
    assert scenario.ground.stations[0].name == "Zürich"


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (SMALLEST.encode("cp1252"), "save it as UTF-8"),
        (b"[ground\n", "line 1"),
        (b"", "constellation: this key is required"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, saved, expected):
    (path := tmp_path / "s.toml").write_bytes(saved)
    with pytest.raises(InputError, match=f"s.toml.*{expected}"):
        load_scenario(path)


def test_a_stored_scenario_opens_unchanged(tmp_path):
    scenario = load_scenario("default", ["slices.video.delta=0.05", "slices.1.routing=ecmp"])
    assert (scenario.slices[0].delta, scenario.slices[1].routing) == (0.05, "ecmp")
    (path := tmp_path / "scenario.json").write_text(scenario.model_dump_json())
    assert load_scenario(path) == scenario


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("time_scal=2", "unknown key 'time_scal'; did you mean 'time_scale'"),
        ("slicing.window=2", "slicing: unknown key 'window'; did you mean 'window_s'"),
        ("time_scale=nan", "time_scale: Input should be a finite number"),
        ("seed=true", "seed is not a switch"),
        ("format=2", "format: Input should be 1"),
        ("constellation.walker.planes=7", "do not divide into 7 planes"),
        ("slices.iot.name=video", "2 slices are named 'video'"),
        ("slices.iot.max_mbps=0.01", "slices.2: max_mbps .* is below guaranteed_mbps"),
        ("slices.vidoe.delta=0.1", "did you mean 'video'"),
        ("time_scale", "write KEY=VALUE"),
        ("slicing.allocator=mbrll", "slicing.allocator: .*did you mean 'mbrl'"),
        ("slices.iot.routing=nowhere:Thing", "slices.2.routing: .*importing 'nowhere' failed"),
        ("slicing.resource_blocks=8", "the guarantees need 14 downlink blocks"),
        ("slices.iot.traffic.0.sources=['Londn']", "sources: no station 'Londn'; did you mean"),
        ("ground.stations.Tokyo.lat=88", "no satellite ever comes in sight of Tokyo"),
        ("faults=[{kind='link', nodes=['London']}]", "a link fault names its two ends"),
        ("links.changes=[{between=['sat-9-9'], loss=0.1}]", "no satellite or station 'sat-9-9'"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_fix(override, expected):
    with pytest.raises(InputError, match=expected):
        check_network(Network(load_scenario("default", [override])))


def test_the_fingerprint_follows_the_plan_and_not_the_policies():
    def fingerprint(*overrides):
        return Network(load_scenario("default", overrides)).fingerprint

    assert fingerprint() == fingerprint(
        "seed=9", "slicing.allocator=static", "slices.iot.delta=0.1"
    )
    others = (
        "time_scale=9",
        "ground.antennas=2",
        "start=2025-06-01T00:00:00Z",
        "handover.overlap_s=4",
    )
    assert len({fingerprint(), *map(fingerprint, others)}) == 5
