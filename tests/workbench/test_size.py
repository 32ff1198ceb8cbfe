"""`skyslice size`, on loads whose answer can be worked out by hand."""

import json

import pytest

import skyslice as api

#: A block carries 90 kbit/s. The hub sends 19.4 blocks to one station and 49.4 to the other.
#: The buffer is too short to hide a missing block for the length of a run.
SCENARIO = """
constellation.walker = { inclination_deg = 0, satellites = 12, planes = 1, altitude_km = 1400 }
ground.stations = [
    { name = "hub", lat = 0, lon = 0 },
    { name = "=small", lat = 0, lon = 40 },
    { name = "large", lat = 0, lon = 80 },
]
radio = { max_bits_per_hz = 0.5, buffer_ms = 100 }
slicing.allocator = "static"
probes = { path_interval_ms = 0, slice_interval_ms = 0 }

[[slices]]
name = "a"
sla = { loss = 0.001 }
traffic = [
    { kind = "permutation", rate_mbps = 1.75, sources = ["hub"], destinations = ["=small"] },
    { kind = "permutation", rate_mbps = 4.45, sources = ["hub"], destinations = ["large"] },
]
"""


@pytest.fixture
def scenario(tmp_path):
    (path := tmp_path / "hub.toml").write_text(SCENARIO)
    return path


@pytest.mark.thorough
def test_each_cell_gets_what_its_own_traffic_needs(skyslice, scenario, tmp_path):
    done = skyslice("size", scenario, "--duration", 20, "--seeds", 2, "--workers", 1, "--json")
    sizes = {row["station"]: row["blocks"] for row in json.loads(done.stdout)["sizes"]}
    assert sizes == {"hub": 69, "=small": 20, "large": 50}
    assert "'=small" in (tmp_path / "sizes/hub/sizes.csv").read_text()
    assert (tmp_path / "sizes/hub/sizes.png").read_bytes().startswith(b"\x89PNG")


def test_a_miss_is_charged_to_the_pool_that_caused_it(scenario, tmp_path):
    run = api.simulate(scenario, 20, overrides={"slicing.pools.large": 30}, out=tmp_path / "run")
    missed = run.verdicts.query("not met")
    assert dict(zip(missed["station"], missed["pool"], strict=True)) == {
        "hub": "large",
        "large": "large",
    }


def test_a_wait_in_a_radio_queue_is_charged_too(scenario, tmp_path):
    keys = {
        "slicing.pools.large": 45,
        "radio.buffer_ms": 500,
        "probes.slice_interval_ms": 200,
        "slices.a.sla": {"rtt_ms": 200},
    }
    missed = api.simulate(scenario, 20, overrides=keys, out=tmp_path / "run").verdicts.query(
        "not met"
    )
    assert (len(missed), set(missed["cause"]), set(missed["pool"])) == (3, {"blocks"}, {"large"})


class Stingy:
    def allocate(self, requested, context):
        return [10]

    def learn(self, violated, peak):
        pass


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"overrides": {"slices.a.max_mbps": 3}}, "held to max_mbps = 3 at hub"),
        ({"overrides": {"links.isl.rate_mbps": 1, "links.isl.queue_packets": 9}}, "congested link"),
        ({"most_blocks": 60}, "hub needs more than 60 blocks"),
        ({"allocators": [Stingy]}, "the allocator gives it too few at hub"),
    ],
)
def test_it_says_what_stops_every_pool(scenario, tmp_path, options, reason):
    result = api.size(scenario, seeds=1, duration_s=10, workers=1, out=tmp_path / "out", **options)
    (stops,) = result.stops.values()
    assert result.sizes.empty
    assert any(reason in each for each in stops), stops


def test_a_scenario_without_an_sla_is_refused():
    with pytest.raises(api.InputError, match="no slice has an SLA"):
        api.size("iridium")
