"""What `check` says about routes, and about keys that have no effect."""

import json

import pytest

from skyslice.network import Network
from skyslice.scenario import load_scenario
from skyslice.scenario.sources import builtin_names
from workbench.advice.inert_keys import inert_keys

NO_LASERS = "constellation.lasers=false"
CHAIN = "slices.0.chain={source='Oslo', destination='Berlin', functions=[{kind='monitor'}]}"
ONE_STATION = "ground.stations=[{name='a', lat=0, lon=0}]"


def sets(*overrides):
    return [word for each in overrides for word in ("--set", each)]


def report(skyslice, name, *overrides):
    done = skyslice("check", name, "--json", "--duration", 1200, *sets(*overrides))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def inert(name, *overrides):
    return [each.key for each in inert_keys(Network(load_scenario(name, overrides)))]


@pytest.mark.thorough
def test_the_stretch_shows_a_long_way_round(skyslice):
    short = report(skyslice, "starlink")
    long = report(skyslice, "starlink", "ground.antennas=2", "handover.choice=nearest")
    assert 1 <= short["route_stretch"] <= short["route_stretch_p90"] < 1.25
    assert long["route_stretch_p90"] > 2
    assert short["unreachable_pairs"] == long["unreachable_pairs"] == 0
    assert report(skyslice, "starlink", "ground.antennas=unlimited")["route_stretch_p90"] == 1


def test_pairs_without_a_path_are_counted_and_have_no_stretch(skyslice):
    found = report(skyslice, "starlink", NO_LASERS)
    assert (found["unreachable_pairs"], found["unreachable_share"]) == (1, 1)
    assert (found["route_stretch"], found["avoidable_unreachable_share"]) == (None, 0)
    assert found["keys_without_effect"] == ["handover.interval_s"]
    words = skyslice("check", "starlink", "--duration", 60, *sets(NO_LASERS)).stdout
    assert "Unreachable pairs: 1 of 1 have no path" in words
    assert "handover.interval_s has no effect without lasers" in words


def test_a_single_station_has_no_pairs(skyslice):
    found = report(skyslice, "starlink", ONE_STATION, "slices.0.traffic=[]")
    assert (found["pairs"], found["unreachable_pairs"], found["route_stretch"]) == (0, 0, None)


@pytest.mark.parametrize("name", builtin_names())
def test_every_key_of_a_built_in_scenario_and_of_its_stored_copy_has_an_effect(name, tmp_path):
    (tmp_path / "scenario.json").write_text(load_scenario(name).model_dump_json())
    assert inert(name) == inert(tmp_path / "scenario.json") == []


@pytest.mark.parametrize(
    ("setting", "live", "dead"),
    [
        ("handover.interval_s=15", [], [NO_LASERS]),
        ("handover.choice=nearest", [NO_LASERS, ONE_STATION], ["ground.antennas=unlimited"]),
        ("handover.overlap_s=4", [], ["ground.antennas=1"]),
        ("handover.overlap_s=2", [], ["handover.outage_ms=50"]),
        ("handover.hints=false", ["slices.0.congestion=qlcc"], []),
        ("constellation.polar_cutoff_deg=60", [], [NO_LASERS]),
        ("constellation.polar_cutoff_deg=89", [], ["constellation.walker.inclination_deg=70"]),
        (
            "constellation.corridor.horizon_s=30",
            ["constellation.corridor.whole_up_to=9", "emulation.fast_path=false"],
            [],
        ),
        ("ground.min_elevation_deg=20", [], ["ground.max_range_km=2000"]),
        ("ground.relays=true", [], ["ground.stations=['Oslo', 'Berlin']"]),
        ("links.isl.loss=0.1", [], [NO_LASERS]),
        ("probes.path_interval_ms=50", [], [ONE_STATION]),
        ("slices.0.sla.percentile=99", ["slices.0.sla.rtt_ms=90"], ["slices.0.sla.loss=0.1"]),
        ("slicing.shadow=['mbrl']", [], ["slicing.allocator=mbrl"]),
        ("chaining.cpu_mhz=50", [CHAIN], []),
        ("chaining.learning_steps=5", [CHAIN, "chaining.placer=taca"], [CHAIN]),
        ("chaining.learning_steps=5", [CHAIN, "chaining.placer=mine:Placer"], [CHAIN]),
    ],
)
def test_a_key_is_inert_only_beside_what_overrules_it(setting, live, dead):
    assert inert("iridium", setting, *live) == []
    assert inert("iridium", setting, *dead) == [setting.partition("=")[0]]


@pytest.mark.parametrize(
    ("setting", "keys"),
    [
        ("links.changes=[{at_s=3}]", ["links.changes.0"]),
        ("links.changes=[{between=['Oslo', 'Berlin'], loss=1}]", ["links.changes.0"]),
        ("links.changes=[{between=['Oslo'], kind='isl', loss=1}]", ["links.changes.0"]),
        ("links.changes=[{between=['sat-0-0', 'sat-3-5'], loss=1}]", ["links.changes.0"]),
        ("links.changes=[{between=['sat-0-0', 'sat-0-1'], loss=1}, {loss=0}]", []),
        ("links.changes=[{between=['sat-0-0', 'Oslo'], loss=1}]", []),
        ("faults=[{kind='control', nodes=['Oslo'], fade_db=3}]", ["faults.0.fade_db"]),
        ("faults=[{kind='rain', nodes=['Oslo'], fade_db=3}]", []),
        ("slices=[{name='a', priority=2}]", ["slices.0.priority"]),
        ("slices=[{name='a', priority=2}, {name='b'}]", []),
        (
            "slices.0.traffic=[{kind='gravity', congestion='bbr'}]",
            ["slices.0.traffic.0.congestion"],
        ),
        ("slices.0.traffic=[{kind='gravity', congestion='bbr', protocol='tcp'}]", []),
        ("cells=[{station='Oslo', policy='off', phase_bits=2}]", ["cells.0.phase_bits"]),
        ("cells=[{station='Oslo', indoors=0, wall_loss_db=9}]", ["cells.0.wall_loss_db"]),
        ("cells=[{station='Oslo', indoors=3, users={voice={indoors=1}}}]", ["cells.0.indoors"]),
        ("cells=[{station='Oslo', coupled_phases=true, wall_loss_db=9}]", []),
    ],
)
def test_entries_of_lists_are_judged_one_by_one(setting, keys):
    assert inert("iridium", setting) == keys


def test_a_site_that_is_never_covered_is_listed_and_can_be_left_out(skyslice, tmp_path):
    (tmp_path / "sites.csv").write_text("name,lat,lon,owner\nS,48,2,x\nW,40,-74,x\nN,80,20,x\n")
    words = "check", "starlink", "--json", "--duration", 30, *sets("ground.stations=sites.csv")
    notes = json.loads(skyslice(*words).stdout)["notes"]
    assert notes.count("sites.csv: these columns are ignored: 'owner'.") == 1
    (advice,) = (note.partition(", set ")[2] for note in notes if "never covered" in note)
    assert json.loads(skyslice(*words, *sets(advice)).stdout)["stations"] == 2
