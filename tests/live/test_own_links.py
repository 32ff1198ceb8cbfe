"""Link and handover settings, as real packets meet them."""

import pytest

#: From when each station's ground link has its settings, and when the run has shown them.
CHANGE_S, END_S = 4, 11


@pytest.fixture(scope="module")
def run(launch, ring, until, tmp_path_factory):
    trace = tmp_path_factory.mktemp("links") / "trace.csv"
    trace.write_text(
        "t_s,capacity_mbps,owd_ms\n" + "".join(f"{t},{(0.4, 0.8)[t % 2]},10\n" for t in range(4))
    )
    names = "Lossy", "Jittery", "Slow", "Traced", "Plain"
    changes = [
        {"between": ["Lossy"], "loss": 0.2},
        {"between": ["Jittery"], "jitter_ms": 40},
        {"between": ["Slow"], "rate_mbps": 0.5, "queue_packets": 20},
        {"between": ["Traced"], "trace": str(trace), "queue_packets": 20},
    ]
    stream = {"sources": ["Slow", "Traced"], "destinations": ["Plain"], "rate_mbps": 1}
    stations = [{"name": name, "lat": 0, "lon": 70 * at} for at, name in enumerate(names)]
    scenario = ring(
        time_scale=1,
        ground={"stations": stations, "antennas": 2},
        links={"changes": [each | {"at_s": CHANGE_S} for each in changes]},
        probes={"path_interval_ms": 50},
        slices=[{"name": "all", "traffic": [{"kind": "many-to-one", **stream}]}],
    )
    with launch(scenario) as run:
        until(lambda: run.now() > END_S)
        run.finish()
    return run


def probes(run, figure, source, after):
    period = f"t_s > {CHANGE_S + 0.2}" if after else f"t_s < {CHANGE_S - 0.5}"
    pair = "kind = 'path' AND source = ? AND destination = 'Plain'"
    return run.one(f"SELECT {figure} FROM probes WHERE {pair} AND {period}", source)


def test_loss_starts_at_its_time_and_only_on_its_link(run):
    assert probes(run, "avg(rtt_ms IS NULL)", "Lossy", after=False) == 0
    assert probes(run, "avg(rtt_ms IS NULL)", "Lossy", after=True) == pytest.approx(0.36, abs=0.17)
    assert probes(run, "avg(rtt_ms IS NULL)", "Jittery", after=True) == 0


def test_jitter_adds_half_its_range_each_way(run):
    before, after = (probes(run, "avg(rtt_ms - geometric_ms)", "Jittery", each) for each in (0, 1))
    assert after - before == pytest.approx(44, abs=14)


def test_a_rate_and_a_queue_hold_from_their_time(run):
    query = (
        "SELECT avg(bytes) * 8e-6, max(most_queued_packets), sum(dropped_packets) FROM links "
        "WHERE source = 'Slow' AND t_s BETWEEN ? AND ?"
    )
    ((rate, _, dropped),) = run.rows(query, CHANGE_S - 1.5, CHANGE_S - 0.5)
    assert (rate, dropped) == (pytest.approx(1.1, abs=0.15), 0)
    ((rate, queued, dropped),) = run.rows(query, CHANGE_S + 1.5, END_S - 0.5)
    assert (rate, queued) == (pytest.approx(0.5, rel=0.05), 20)
    assert dropped > 100


def test_a_trace_sets_the_rate_second_by_second(run):
    query = "SELECT t_s, bytes * 8e-6, utilisation FROM links WHERE source = 'Traced'"
    rows = run.rows(f"{query} AND t_s BETWEEN ? AND ?", CHANGE_S + 1.5, END_S - 0.5)
    assert len(rows) >= 4
    for t_s, rate, used in rows:
        assert rate == pytest.approx((0.8, 0.4)[round(t_s) % 2], rel=0.2)
        assert used == pytest.approx(1, abs=0.2)


@pytest.mark.thorough
def test_an_outage_lasts_as_long_as_asked_and_is_blamed_on_the_handover(start, ring):
    stations = ring()["ground"]["stations"][:2]
    slices = [{"name": "all", "sla": {"loss": 0.01}}]
    keys = {
        "handover": {"outage_ms": 600, "choice": "longest"},
        "probes": {"slice_interval_ms": 10},
    }
    run = start(ring(ground={"stations": stations, "antennas": 2}, slices=slices, **keys))
    run.wait_for("SELECT count(*) FROM probes WHERE t_s > (SELECT min(t_s) + 1 FROM handovers)")
    summary = run.finish()
    first_s = run.one("SELECT min(t_s) FROM handovers")
    query = "SELECT count(*) FROM probes WHERE kind = 'slice' AND lost IS NOT NULL AND t_s < ?"
    # Probes that are on their way when the link goes are lost too: a round trip's worth at most.
    assert 0.55 <= run.one(query, first_s + 0.95) / 100 <= 0.85
    assert summary["sla.all.Quito.loss.cause.handover"] == 1
