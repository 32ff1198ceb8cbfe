import pytest

from emulation.losses import LastSeen, Losses
from skyslice.links.faults import Faults
from skyslice.network import Network
from skyslice.scenario import load_scenario
from skyslice.scenario.faults import Fault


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
    patchy = network("ground.min_elevation_deg=40")
    gap = next(h for h in patchy.plan.handovers(0, 200) if h.resumed_s > h.t_s + 4)
    assert Losses(patchy).cause(gap.t_s + 2, gap.station - 48, (gap.station - 47) % 6) == "coverage"


#: Satellites of the default shell, each linked to the next, and one that is far from them.
HERE, NEXT, BEYOND, FAR = 0, 1, 2, 27


@pytest.mark.parametrize(
    ("kind", "nodes", "last", "dropped", "cause"),
    [
        ("link", [HERE, NEXT], [HERE, NEXT], "down", "fault"),
        ("link", [HERE, NEXT], [HERE], None, "fault"),
        ("link", [HERE, NEXT], [NEXT, BEYOND], "down", "handover"),
        ("link", [HERE, NEXT], [FAR], None, "handover"),
        ("link", [HERE, NEXT], [HERE, NEXT], "loss", "link"),
        ("satellite", [NEXT], [HERE], None, "fault"),
        ("satellite", [FAR], [HERE], None, "handover"),
        ("satellite", [NEXT], [NEXT, BEYOND], "queue", "queue"),
        ("control", [HERE], [HERE], None, "fault"),
        ("control", [53], [HERE], None, "handover"),
        ("rain", [48], [48, HERE], "queue", "fault"),
        ("rain", [48], [48], None, "handover"),
        ("rain", [53], [48, HERE], "queue", "queue"),
    ],
)
def test_a_fault_is_blamed_only_where_the_probe_met_it(kind, nodes, last, dropped, cause):
    sky = network()
    faults, t_s = Faults(sky), sky.plan.handovers(0, 200)[0].t_s
    fault = Fault(kind=kind, nodes=[sky.names[node] for node in nodes], duration_s=2)
    faults.start(fault, t_s - 1)
    faults.advance(t_s + 1)
    losses = Losses(sky, faults)
    assert losses.cause(t_s, 0, 1, LastSeen(t_s, tuple(last), dropped)) == cause
    assert losses.cause(t_s + 7, 0, 1, LastSeen(t_s + 7, tuple(last), dropped)) != "fault"


def test_a_probe_that_rain_held_up_is_lost_to_the_rain():
    sky = network()
    faults, t_s = Faults(sky), sky.plan.handovers(0, 200)[0].t_s
    faults.start(Fault(kind="rain", nodes=[sky.names[48]]), t_s - 1)
    losses = Losses(sky, faults)
    assert losses.cause(t_s, 0, 1, LastSeen(t_s + 4, (48,))) == "fault"
    assert losses.cause(t_s, 0, 1, LastSeen(t_s + 4, (FAR,))) == "handover"


def test_a_controllers_fault_is_blamed_only_if_no_controller_is_left():
    sky = Network(load_scenario("default", ['control.standbys=["Tokyo"]']))
    faults, t_s = Faults(sky), sky.plan.handovers(0, 200)[0].t_s
    for station, cause in (("London", "handover"), ("Tokyo", "fault")):
        faults.start(Fault(kind="controller", nodes=[station]), t_s - 1)
        assert Losses(sky, faults).cause(t_s, 0, 1, LastSeen(t_s, (48,))) == cause
