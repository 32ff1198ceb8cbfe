"""The twin under the real core, against sums that can be done by hand."""

import json
import sqlite3
from contextlib import closing
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skyslice import simulate
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.scenario import parse_scenario

SHELL = {"inclination_deg": 50, "satellites": 48, "planes": 8, "phasing": 1, "altitude_km": 1400}
STATIONS = [{"name": "A", "lat": 51.5, "lon": 0}, {"name": "B", "lat": 35.7, "lon": 139.7}]
PAYLOAD = 1158 / 1200


def steady(name, mbps, protocol="udp", **keys):
    flow = {"kind": "many-to-one", "sources": ["A"], "destinations": ["B"], "protocol": protocol}
    return {"name": name, "traffic": [flow | {"rate_mbps": mbps}], **keys}


class Run:
    def __init__(self, folder, seconds, engine="fluid", **keys):
        ground = {"stations": STATIONS, "antennas": 2}
        table = {"constellation": {"walker": SHELL}, "ground": ground}
        self.network = Network(parse_scenario(table | {"slicing": {"allocator": "static"}} | keys))
        self.folder = simulate(
            self.network.scenario,
            seconds * self.network.scenario.time_scale,
            out=folder,
            engine=engine,
        ).folder
        self.summary = json.loads((folder / "summary.json").read_text())

    def rows(self, query):
        with closing(sqlite3.connect(self.folder / "run.db")) as database:
            return database.execute(query).fetchall()

    def one(self, query):
        return self.rows(query)[0][0]

    def mbps(self, name):
        """On the wire, for UDP."""
        return self.summary.get(f"slice.{name}.delivered_mbps", 0) / PAYLOAD

    def path(self):
        return self.one("SELECT path FROM probes WHERE lost IS NULL").split(" > ")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("twin"), count()
    return lambda *more, **keys: Run(folder / str(next(numbers)), *more, **keys)


def test_handovers_lose_nothing_and_delays_are_the_shortest_paths(run):
    done = run(60, time_scale=20, slices=[steady("s", 1)])
    assert done.summary["handovers"] >= 2
    assert done.one("SELECT count(lost) FROM probes") == 0
    assert done.mbps("s") == pytest.approx(1, rel=1e-3)
    assert done.one("SELECT value FROM run WHERE key = 'engine'") == '"fluid"'
    ratios = []
    for t_s, rtt_ms in done.rows("SELECT t_s, rtt_ms FROM probes")[::20]:
        trees = shortest_trees(done.network.graph(t_s), np.array([48]))
        ratios.append(rtt_ms / (2e3 * trees.delay_s[0, 49]))
    assert 0.999 < min(ratios) <= np.median(ratios) < 1.002


def test_a_meter_passes_its_rate_and_counts_the_rest_as_demand(run):
    done = run(20, slices=[steady("s", 3, max_mbps=1)])
    assert done.mbps("s") == pytest.approx(1, rel=0.02)
    query = "SELECT avg(offered_bps), avg(dropped_bps) FROM windows WHERE station = 'A'"
    (found,) = done.rows(query + " AND direction = 'uplink'")
    assert found == pytest.approx((3e6, 2e6), rel=0.02)


def test_a_full_link_serves_priority_first_and_queues_once(run):
    slices = [steady("low", 2), steady("high", 1.5, priority=1)]
    done = run(20, slices=slices, links={"isl": {"rate_mbps": 2, "queue_packets": 50}})
    assert (done.mbps("high"), done.mbps("low")) == pytest.approx((1.5, 0.5), rel=0.01)
    waited_ms = done.summary["slice.low.rtt_p50_ms"] - done.summary["slice.high.rtt_p50_ms"]
    # Fifty packets wait at the first slow link only, and leave at the rate that is left for them.
    assert waited_ms == pytest.approx(50 * 9600 / 0.5e6 * 1e3, rel=0.1)
    assert done.summary["dropped_queue_packets"] == pytest.approx(1.5e6 * 20 / 9600 - 50, rel=0.01)


def test_loss_compounds_over_links_and_changes_take_effect(run):
    changes = [{"at_s": 10, "kind": "ground", "loss": 0.1}]
    done = run(20, slices=[steady("s", 1)], links={"changes": changes})
    assert done.mbps("s") == pytest.approx((1 + 0.9**2) / 2, rel=0.002)


def test_a_link_follows_its_trace(run, tmp_path):
    (trace := tmp_path / "trace.csv").write_text("t_s,capacity_mbps,owd_ms\n0,1,5\n1,3,5\n")
    changes = [{"between": ["A"], "trace": str(trace), "queue_packets": 5}]
    done = run(10, slices=[steady("s", 5)], links={"changes": changes})
    assert done.mbps("s") == pytest.approx(2, rel=0.01)


def test_a_short_spike_in_a_trace_keeps_its_height_and_its_length(run, tmp_path):
    rows = (f"{step / 100},100,{60 if 230 <= step < 260 else 10}\n" for step in range(500))
    (trace := tmp_path / "trace.csv").write_text("t_s,capacity_mbps,owd_ms\n" + "".join(rows))
    near = {"stations": [STATIONS[0], {"name": "B", "lat": 49, "lon": 2}]}
    changes = [{"between": ["A"], "trace": str(trace)}]
    done = run(5, ground=near, links={"changes": changes}, probes={"path_interval_ms": 10})
    rtt_ms = np.array(done.rows("SELECT rtt_ms FROM probes WHERE kind = 'path'"))
    extra_ms = rtt_ms - np.median(rtt_ms)
    assert extra_ms.max() == pytest.approx(100, abs=1)
    # Thirty probes leave during the spike, and a round trip's worth before it return in it.
    assert 30 <= (extra_ms > 1).sum() <= 30 + np.median(rtt_ms) / 10


def test_a_short_outage_in_a_trace_overflows_a_queue_that_its_mean_rate_would_not(run, tmp_path):
    rows = (f"{step / 10},{0 if step % 10 < 3 else 10},5\n" for step in range(10))
    (trace := tmp_path / "trace.csv").write_text("t_s,capacity_mbps,owd_ms\n" + "".join(rows))
    changes = [{"between": ["A"], "trace": str(trace), "queue_packets": 1}]
    done = run(10, slices=[steady("s", 5)], links={"changes": changes})
    assert done.mbps("s") == pytest.approx(3.5, rel=0.02)
    assert done.one("SELECT avg(utilisation) FROM links WHERE source = 'A'") == pytest.approx(
        0.5, rel=0.02
    )


def test_a_fault_elsewhere_does_not_take_the_blame_for_a_handovers_losses(run):
    keys = {"time_scale": 20, "handover": {"outage_ms": 500}, "slices": [steady("s", 0.1)]}
    clear = run(60, **keys)
    used = {
        node for (path,) in clear.rows("SELECT path FROM probes") for node in str(path).split(" > ")
    }
    links = [
        [clear.network.names[n] for n in ends] for ends in clear.network.sky.constellation.links
    ]
    unused = next(ends for ends in links if used.isdisjoint(ends))
    faulty = run(60, faults=[{"kind": "link", "nodes": unused}], **keys)
    assert faulty.summary["handover_lost_packets"] == clear.summary["handover_lost_packets"] > 0
    assert faulty.summary["fault_lost_packets"] == 0


@pytest.mark.thorough
def test_a_long_runs_sparse_samples_miss_no_bytes_and_no_retransmissions(run):
    bulk = {"kind": "bulk", "size_kb": 300, "arrivals_per_s": 0.2}
    done = run(900, slices=[{"name": "s", "max_mbps": 1, "traffic": [bulk]}])
    lost, flows = done.rows("SELECT sum(lost_segments), count(*) FROM flows")[0]
    assert done.summary["tcp_retransmissions"] == pytest.approx(lost, abs=flows)
    assert done.one("SELECT count(DISTINCT flow) FROM flow_samples") == flows
    assert done.one("SELECT max(throughput_bps) FROM flow_samples") < 1.1e6


def test_tcp_fills_its_meter_keeps_its_own_rate_and_ends(run):
    bulk = {"kind": "bulk", "size_kb": 100, "arrivals_per_s": 0.2, "stop_s": 30}
    slices = [steady("greedy", 50, "tcp", max_mbps=2), steady("paced", 1, "tcp")]
    done = run(40, slices=[*slices, {"name": "bulk", "traffic": [bulk]}])
    assert 1.5 < done.summary["slice.greedy.delivered_mbps"] < 2
    assert 0.9 < done.summary["slice.paced.delivered_mbps"] < 1
    query = "SELECT received_bytes, completed, end_s - start_s FROM flows WHERE slice = 'bulk'"
    sizes, completed, took_s = np.array(done.rows(query + " AND start_s < 28")).T
    assert set(sizes) == {100_000} and completed.all()
    # A handshake, three rounds of slow start for 70 segments, and the way there.
    assert took_s / (done.summary["slice.bulk.rtt_p50_ms"] / 1e3) == pytest.approx(4.5, abs=0.5)


@pytest.mark.parametrize(("kind", "where"), [("link", slice(1, 3)), ("satellite", slice(2, 3))])
def test_a_detour_bridges_a_fault_between_satellites(run, kind, where):
    nodes = run(1).path()[where]
    faults = [{"kind": kind, "nodes": nodes, "at_s": 2.5, "duration_s": 3}]
    done = run(8, slices=[steady("s", 1)], faults=faults)
    during = done.rows("SELECT path FROM probes WHERE t_s BETWEEN 2.51 AND 5.4")
    assert not any(" > ".join(nodes) in path for (path,) in during)
    assert done.mbps("s") == pytest.approx(1, rel=0.002)
    assert done.rows("SELECT t_s FROM events WHERE kind IN ('fault', 'healed')") == [(2.5,), (5.5,)]


def test_a_stations_only_link_takes_its_traffic_with_it(run):
    faults = [{"kind": "link", "nodes": run(1).path()[:2], "at_s": 2, "duration_s": 2}]
    done = run(10, slices=[steady("s", 1)], faults=faults)
    assert 0.76 < done.mbps("s") <= 0.801
    assert done.summary["fault_lost_packets"] >= 20
    assert done.summary["other_lost_packets"] == 0


def test_rain_takes_rate_and_a_silent_station_keeps_its_blocks(run):
    rain = {"kind": "rain", "nodes": ["A"], "at_s": 2, "fade_db": 60}
    silence = {"kind": "control", "nodes": ["B"], "at_s": 5, "duration_s": 2.5}
    done = run(10, slices=[steady("s", 1)], faults=[rain, silence])
    assert done.mbps("s") < 0.3
    query = "SELECT rate_per_block_bps FROM windows WHERE station = 'B' AND direction = 'uplink'"
    rates = [rate for (rate,) in done.rows(query + " ORDER BY t_s")]
    assert [at for at in range(1, 10) if rates[at] == rates[at - 1]] == [6, 7]
    assert (done.summary["windows"], done.summary["windows_unjudged"]) == (10, 0)


def test_rain_does_not_starve_the_lowest_priority(run):
    rain = {"kind": "rain", "nodes": ["B"], "fade_db": 30}
    slices = [steady("high", 20, priority=1), steady("low", 0.02)]
    done = run(10, slices=slices, faults=[rain])
    assert done.mbps("high") < 10
    assert done.mbps("low") == pytest.approx(0.02, rel=0.2)
    assert done.rows("SELECT count(*) FROM probes WHERE kind = 'path' AND lost NOTNULL") == [(0,)]


def test_a_chain_is_no_faster_than_its_function(run):
    function = {"kind": "monitor", "cycles_per_packet": 480_000}
    chain = {"source": "A", "destination": "B", "rate_mbps": 0.5, "functions": [function]}
    done = run(20, slices=[steady("s", 5, chain=chain)])
    # 100 MHz serves 208 packets a second.
    assert done.mbps("s") == pytest.approx(2, rel=0.03)
    ((satellite, passed, dropped),) = done.rows(
        "SELECT satellite, packets_out, queue_drops FROM functions"
    )
    assert satellite in done.path()
    assert passed + dropped == pytest.approx(5e6 * 20 / 9600, rel=0.01)


def test_a_balancing_router_carries_what_one_path_cannot(run):
    streams = {"kind": "streams", "sources": ["A"], "rate_mbps": 0.1, "arrivals_per_s": 10}
    carried = {
        routing: run(
            20,
            slices=[{"name": "s", "routing": routing, "traffic": [streams]}],
            links={"isl": {"rate_mbps": 2}},
        ).mbps("s")
        for routing in ("min-delay", "ecmp")
    }
    assert carried["min-delay"] <= 2 < carried["ecmp"]


def test_unlimited_antennas_use_every_satellite_in_sight(run):
    done = run(2, ground={"stations": STATIONS, "antennas": "unlimited"})
    best_s = shortest_trees(done.network.graph(1), np.array([48])).delay_s[0, 49]
    assert done.summary["slice.default.rtt_p50_ms"] == pytest.approx(2e3 * best_s, abs=0.2)


def test_the_packet_engine_meets_light_time_and_faults(run):
    done = run(2, "packet", slices=[steady("s", 5, routing="queue-aware")])
    best_s = shortest_trees(done.network.graph(1), np.array([48])).delay_s[0, 49]
    assert done.summary["slice.s.mean_delay_ms"] == pytest.approx(1e3 * best_s, abs=0.5)
    assert done.mbps("s") == pytest.approx(5, rel=0.1)
    faults = [{"kind": "link", "nodes": run(1).path()[:2], "at_s": 1}]
    cut = run(2, "packet", slices=[steady("s", 5)], faults=faults)
    assert cut.summary["delivered_share"] == pytest.approx(0.5, abs=0.05)


@settings(max_examples=8)
@given(st.integers(0, 99), st.floats(0.5, 2), st.floats(0.1, 3), st.floats(0.2, 5))
def test_bytes_are_conserved_whatever_the_clocks(run, seed, window_s, interval_s, link_mbps):
    done = run(
        6.3,
        seed=seed,
        time_scale=50,
        slicing={"allocator": "headroom", "window_s": window_s},
        record={"interval_s": interval_s},
        links={"isl": {"rate_mbps": link_mbps}},
        random_faults={"per_minute": 100},
        slices=[{"name": "s", "traffic": [{"kind": "streams", "rate_mbps": 1}, {"kind": "bulk"}]}],
    )
    assert done.one("SELECT count(*) FROM flows WHERE received_bytes > sent_bytes") == 0
    received = done.one("SELECT total(received_bytes) FROM flows")
    assert done.one("SELECT total(bytes) FROM deliveries") == pytest.approx(received, abs=20)
    assert done.summary["duration_s"] == 6.3
