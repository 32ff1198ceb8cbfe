"""Scenario keys have the effect that the manual gives them, when they are set as a user would.

A key that is tested beside its subject is not repeated here.
"""

import json
import sqlite3
import sys
from contextlib import closing
from itertools import count, islice

import numpy as np
import pytest

from policies.chaining import ScenarioChains
from policies.starris.weights import load_weights, save_weights
from skyslice import simulate
from skyslice.errors import InputError
from skyslice.links.faults import Faults
from skyslice.workload import flows
from workbench.engines import open_runnable

SCENARIO = """
[constellation]
walker = { inclination_deg = 50, satellites = 48, planes = 8, phasing = 1, altitude_km = 1400 }

[ground]
stations = [{ name = "A", lat = 51.5, lon = 0 }, { name = "B", lat = 35.7, lon = 139.7 }]
antennas = 2

[handover]
choice = "longest"

[slicing]
allocator = "static"

[[slices]]
name = "s"
"""
CELL = 'cells=[{station = "A"}]'
CHAIN = 'slices.s.chain={source = "A", destination = "B", functions = [{kind = "monitor"}]}'
#: Ethernet, IPv4 and UDP.
HEADER_BYTES = 42


@pytest.fixture
def network(tmp_path, monkeypatch):
    """Opens the scenario from its file, with these `--set` options."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (path := tmp_path / "scenario.toml").write_text(SCENARIO)
    return lambda *overrides: open_runnable(str(path), list(overrides))


@pytest.fixture
def measure(network, tmp_path):
    """Simulates the scenario, and returns the first column of a query on its record."""
    numbers = count()

    def run(query, *overrides, seconds=4):
        folder = simulate(
            network(*overrides).scenario, seconds, out=tmp_path / f"run-{next(numbers)}"
        ).folder
        with closing(sqlite3.connect(folder / "run.db")) as database:
            found = [row[0] for row in database.execute(query)]
        assert found, query
        return np.array(found)

    return run


def snr(spectral_efficiency):
    return 2**spectral_efficiency - 1


def test_the_showcase_runs_with_a_cells_own_weights(skyslice, tmp_path):
    *hidden, (last, bias) = load_weights(None)
    save_weights(tmp_path / "mine.safetensors", [*hidden, (-last, -bias)], {})

    def efficiencies(out, *options):
        done = skyslice("simulate", "showcase", "--duration", 30, "--out", out, *options)
        assert done.returncode == 0, done.stderr
        with closing(sqlite3.connect(tmp_path / out / "run.db")) as database:
            query = "SELECT avg(efficiency), avg(efficiency_without_surface) FROM cells"
            return database.execute(query).fetchone()

    shipped, shipped_bare = efficiencies("shipped")
    own, own_bare = efficiencies("own", "--set", 'cells.0.weights="mine.safetensors"')
    assert own_bare == shipped_bare < own < shipped


def test_a_users_surface_is_given_its_weights_and_can_give_way(measure, tmp_path):
    (tmp_path / "note.txt").write_text("read from the file")
    (tmp_path / "reading_surface.py").write_text(
        "class Reads:\n"
        "    def __init__(self, weights): self.note = weights.read_text()\n"
        "    def configure(self, channels, rules): raise ValueError(self.note)\n"
    )
    own = CELL, "cells.0.policy=reading_surface:Reads", "cells.0.weights=note.txt"
    details = measure("SELECT detail FROM events WHERE kind = 'fallback'", *own)
    assert all("read from the file" in each for each in details)
    assert not measure("SELECT efficiency - efficiency_without_surface FROM cells", *own).any()


@pytest.mark.parametrize(
    ("setting", "gain"),
    [
        ("power_dbm=30", 10),
        ("noise_dbm=-97", 0.1),
        ("frequency_ghz=7", 0.25),
        ("wall_loss_db=30", 0.1),
    ],
)
def test_a_cells_link_budget_scales_an_indoor_users_snr(measure, setting, gain):
    query = "SELECT efficiency_without_surface FROM cells"
    alone = CELL, "cells.0.outdoors=0"
    before, after = measure(query, *alone), measure(query, *alone, f"cells.0.{setting}")
    assert snr(after) == pytest.approx(gain * snr(before))


@pytest.mark.parametrize(
    "setting",
    ["elements=16", "antennas=1", "phase_bits=1", "mode=time-switching", "csi_error=0.9"],
)
def test_a_lesser_cell_carries_less(measure, setting):
    query = "SELECT efficiency FROM cells"
    ideal, lesser = (
        measure(query, CELL, *more, seconds=10).mean() for more in ([], [f"cells.0.{setting}"])
    )
    assert lesser < 0.95 * ideal


def test_a_cell_counts_the_users_below_their_slices_minimum_rate(measure):
    query = "SELECT unmet_users FROM cells"
    assert not measure(query, CELL).any()
    owed = "cells.0.users.s={indoors = 3, outdoors = 0, min_rate = 30}"
    assert set(measure(query, CELL, owed)) == {3}


@pytest.mark.parametrize(
    ("setting", "block_hz", "uplink_gain", "downlink_gain"),
    [
        ("block_khz=18", 18e3, 10, 10),
        ("uplink.frequency_ghz=24", 180e3, 0.25, 1),
        ("uplink.eirp_dbw_per_block=13", 180e3, 10, 1),
        ("downlink.gain_to_noise_db_k=0", 180e3, 1, 0.1),
    ],
)
def test_the_radio_sets_each_directions_block(
    measure, setting, block_hz, uplink_gain, downlink_gain
):
    for direction, gain in (("uplink", uplink_gain), ("downlink", downlink_gain)):
        query = f"SELECT rate_per_block_bps FROM windows WHERE direction = '{direction}'"
        before, after = measure(query) / 180e3, measure(query, f"radio.{setting}") / block_hz
        assert snr(after) == pytest.approx(gain * snr(before))


def test_the_clocks_of_windows_records_and_probes(measure):
    steady = 'slices.s.traffic=[{kind = "permutation"}]'
    for query, setting, step_s in [
        ("SELECT DISTINCT t_s FROM windows", "slicing.window_s=0.5", 0.5),
        ("SELECT DISTINCT t_s FROM links", "record.interval_s=0.25", 0.25),
        ("SELECT t_s FROM probes WHERE kind = 'path'", "probes.path_interval_ms=400", 0.4),
        ("SELECT t_s FROM probes WHERE kind = 'slice'", "probes.slice_interval_ms=200", 0.2),
    ]:
        times_s = np.sort(measure(query, steady, setting))
        assert np.median(np.diff(times_s)) == pytest.approx(step_s), setting


@pytest.mark.parametrize(("off", "left"), [("path", "slice"), ("slice", "path")])
def test_an_interval_of_zero_turns_one_kind_of_probe_off(measure, off, left):
    assert set(measure("SELECT kind FROM probes", f"probes.{off}_interval_ms=0")) == {left}


def test_jitter_adds_up_to_its_size_on_each_of_a_round_trips_four_ground_links(measure):
    query = "SELECT rtt_ms - geometric_ms FROM probes WHERE rtt_ms NOTNULL"
    extra_ms = measure(query, "links.ground.jitter_ms=10", seconds=30)
    assert 0 < extra_ms.min() < extra_ms.max() < 40.1
    assert extra_ms.mean() == pytest.approx(20, abs=1.5)


def test_periodic_traffic_sends_one_packet_an_interval(measure):
    traffic = (
        'slices.s.traffic=[{kind = "periodic", sources = ["A"], interval_ms = 50, '
        "packet_bytes = 300, start_s = 1, stop_s = 3}]"
    )
    (received,) = measure("SELECT received_bytes FROM flows", traffic)
    assert received / (300 - HEADER_BYTES) == pytest.approx(40, abs=1)


@pytest.mark.parametrize("kind", ["streams", "gravity", "permutation"])
def test_udp_traffic_has_its_packet_size(network, kind):
    made = flows(network(f'slices.s.traffic=[{{kind = "{kind}", packet_bytes = 500}}]'))
    assert {flow.packet_bytes for flow in islice(made, 5)} == {500}


@pytest.mark.parametrize("kind", ['"bulk"', '"gravity", protocol = "tcp"'])
def test_tcp_traffic_may_name_its_congestion_control(network, kind):
    made = flows(network(f'slices.s.traffic=[{{kind = {kind}, congestion = "reno"}}]'))
    assert {flow.congestion for flow in islice(made, 5)} == {"reno"}


def test_a_logs_interval_is_how_long_its_last_row_holds(network, tmp_path):
    (tmp_path / "log.csv").write_text("time,station,direction,Mbit/s\n0,A,up,1\n10,A,up,2\n")
    log = 'workloads=[{kind = "demand", file = "log.csv"}]'
    assert [flow.stop_s for flow in flows(network(log))] == [10, 20]
    assert [flow.stop_s for flow in flows(network(log, "workloads.0.interval_s=30"))] == [10, 40]


def test_a_flow_list_is_scaled_and_has_its_packet_size(network, tmp_path):
    (tmp_path / "list.csv").write_text("start,source,destination,bytes,rate_mbps\n0,A,B,1000,1\n")
    listed = 'workloads=[{kind = "flows", file = "list.csv", scale = 3, packet_bytes = 500}]'
    (flow,) = flows(network(listed))
    assert (flow.size_bytes, flow.rate_bps, flow.packet_bytes) == (3000, 3e6, 500)


def test_random_faults_are_of_their_kinds_and_last_their_mean_duration(network):
    drawn = 'random_faults={per_minute = 1, mean_duration_s = 2, kinds = ["link", "satellite"]}'
    faults, began_s, kinds, lasted_s = Faults(network(drawn)), {}, set(), []
    for now in np.arange(0, 120_000, 0.25).tolist():
        for event in faults.advance(now):
            kinds.add(event.detail)
            if event.kind == "fault":
                began_s[event.subject] = now
            else:
                lasted_s.append(now - began_s[event.subject])
    assert kinds == {"link", "satellite"}
    # Each lasts half a second more than its draw, and is seen to end at the next step.
    assert np.mean(lasted_s) == pytest.approx(2 + 0.5 + 0.125, abs=0.2)


def test_policies_are_looked_for_in_the_python_path(measure, network, tmp_path):
    sys.modules.pop("always_seven", None)
    (tmp_path / "policies-of-mine").mkdir()
    (tmp_path / "policies-of-mine" / "always_seven.py").write_text(
        "class Seven:\n"
        "    def allocate(self, requested, context): return [7]\n"
        "    def learn(self, violated, peak): pass\n"
    )
    own = "slicing.allocator=always_seven:Seven"
    with pytest.raises(InputError, match="python_path"):
        network(own)
    blocks = measure("SELECT blocks FROM windows", own, 'python_path=["policies-of-mine"]')
    assert set(blocks) == {7}


def test_the_controllers_station_must_exist(network):
    assert network("control.station=B").scenario.control.station == "B"
    with pytest.raises(InputError, match=r"control\.station: no station 'C'"):
        network("control.station=C")


def test_another_format_is_refused(network):
    network("format=1")
    with pytest.raises(InputError, match="format"):
        network("format=2")


def test_a_function_moves_only_to_save_the_migration_charge(network):
    def placed(migration_ms, current):
        made = network(CHAIN, f"chaining.migration_ms={migration_ms}")
        return ScenarioChains(made).place(made.graph(0), {}, current)[0]

    best = placed(0, {})
    stranded = [placed(10_000, {0: (satellite,)}) for satellite in range(0, 48, 6)]
    far = max(stranded, key=lambda each: each.delay.total_s)
    saving_ms = 1e3 * (far.delay.total_s - best.delay.total_s)
    assert placed(1.1 * saving_ms, {0: far.satellites}).satellites == far.satellites
    assert placed(0.9 * saving_ms, {0: far.satellites}).satellites != far.satellites


def test_a_functions_rate_follows_from_its_cpu_its_work_and_its_packets(network):
    made = network(
        CHAIN,
        "chaining.cpu_mhz=300",
        "slices.s.chain.packet_bytes=500",
        "slices.s.chain.functions.0.cycles_per_packet=100000",
    )
    (chain,) = ScenarioChains(made).place(made.graph(0), {}, {}).values()
    assert chain.rate_bps == pytest.approx([300e6 / 100_000 * 500 * 8])


def test_a_commands_directory_is_found_beside_the_scenario(network, tmp_path):
    def directory(*more):
        command = 'slices.s.chain.functions=[{kind = "command", command = ["cat"]}]'
        return network(CHAIN, command, *more).scenario.slices[0].chain.functions[0].directory

    (tmp_path / "filters").mkdir()
    assert directory() == tmp_path
    assert directory("slices.s.chain.functions.0.directory=filters") == tmp_path / "filters"
    with pytest.raises(InputError, match="there is no folder"):
        directory("slices.s.chain.functions.0.directory=absent")


def test_the_engine_option_reaches_simulate_and_sweep(skyslice, tmp_path):
    (tmp_path / "scenario.toml").write_text(SCENARIO + 'traffic = [{ kind = "permutation" }]')
    options = "scenario.toml", "--engine", "packet", "--duration", 1
    assert skyslice("simulate", *options, "--out", "one").returncode == 0
    assert json.loads((tmp_path / "one" / "summary.json").read_text())["delivered_share"] == 1
    assert skyslice("sweep", *options, "--seeds", 1, "--workers", 1, "--out", "all").returncode == 0
    assert "delivered_share" in (tmp_path / "all" / "results.csv").read_text()
