from skyslice.faults import Faults
from skyslice.losses import Losses
from skyslice.network import Network
from skyslice.scenario import load_scenario


def network(*overrides):
    return Network(load_scenario("default", overrides))


def test_a_timed_fault_takes_a_satellites_links_and_gives_them_back():
    sky = network("faults=[{kind='satellite', nodes=['sat-0-0'], at_s=2, duration_s=3}]")
    faults, lasers = Faults(sky), [c for c in sky.plan.routable(0, 0) if c.b < 48]
    seen = [
        ([row.kind for row in faults.advance(t)], len(faults.working(lasers))) for t in (1, 2, 4, 5)
    ]
    assert seen == [([], 96), (["fault"], 92), ([], 92), (["healed"], 96)]


def test_random_faults_repeat_under_a_seed_and_come_at_their_rate():
    def drawn(seed):
        faults = Faults(network(f"seed={seed}", "random_faults.per_minute=6"))
        return [row for t_s in range(3600) for row in faults.advance(t_s) if row.kind == "fault"]

    assert drawn(1) == drawn(1) != drawn(2)
    assert 290 < len(drawn(1)) < 420
    assert {row.detail for row in drawn(1)} == {"link", "satellite", "rain", "control"}


def test_a_lost_probe_is_blamed_on_what_was_happening():
    sky = network()
    losses, handover = Losses(sky), sky.plan.handovers(0, 200)[0]
    pair = handover.station - 48, (handover.station - 47) % 6
    assert losses.cause(handover.t_s, *pair) == "handover"
    assert losses.cause(handover.t_s - 3, *pair) == "other"
    losses.set_faulty(handover.t_s, True)
    assert losses.cause(handover.t_s, *pair) == "fault"
    patchy = network("ground.min_elevation_deg=40")
    gap = next(h for h in patchy.plan.handovers(0, 200) if h.resumed_s > h.t_s + 4)
    assert Losses(patchy).cause(gap.t_s + 2, gap.station - 48, (gap.station - 47) % 6) == "coverage"
