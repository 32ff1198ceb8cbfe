"""What routers are told, and what refuses them."""

import pytest

import skyslice
from emulation.live.engine import LiveEngine
from emulation.live.routers import frr
from emulation.live.routers.configuration import Configurations
from emulation.live.routers.costs import link_costs
from skyslice.hosts import list_hosts, list_terminals, node_host_names
from skyslice.network import Network


def network(**control):
    return Network(skyslice.load("default", {"control": {"protocol": "ospf"} | control}))


def test_each_hosts_terminals_lie_in_one_prefix():
    made = network()
    everyone = list_hosts(made) + list_terminals(made)
    assert len({each.address for each in everyone}) == len(everyone) == 720
    for each in everyone:
        assert each.address == f"10.{each.slice + 1}.{each.station + 1}.{each.terminal + 1}"


def test_nodes_get_host_names_of_their_own():
    sites = [{"name": name, "lat": 0, "lon": 0} for name in ("São Paulo", "sao paulo", "7", "東京")]
    made = Network(skyslice.load("default", {"ground.stations": sites}))
    assert node_host_names(made)[-5:] == [
        "sat-7-5",
        "sao-paulo",
        "node-sao-paulo",
        "node-7",
        "node52",
    ]


def test_costs_follow_light_and_leave_a_link_before_it_ends():
    by_delay, by_plan = network(costs="delay"), network(costs="plan")
    handover = by_delay.plan.handovers(5, 60)[0]
    t_s = handover.t_s - 0.2
    contacts = by_delay.plan.with_carrier(t_s)
    positions = by_delay.sky.positions(t_s)
    costs, planned = link_costs(by_delay, t_s), link_costs(by_plan, t_s)
    for each in contacts:
        km = ((positions[each.a] - positions[each.b]) ** 2).sum() ** 0.5
        assert costs[each.ports[0]] == pytest.approx(km / 29.9792458, abs=0.51)
    ending = next(each for each in contacts if (each.a, each.b) == (handover.old, handover.station))
    lasting = next(each for each in contacts if each.end_s > t_s + 1)
    assert planned[ending.ports[0]] > 10_000 and planned[ending.ports[1]] < 2**16
    assert planned[lasting.ports[0]] == costs[lasting.ports[0]]


def test_a_template_extends_ours_and_calls_for_its_daemons(tmp_path):
    text = '{% include "ospf.conf.j2" %}\n! router bgp\ninterface eth1\n ip ospf bfd'
    (template := tmp_path / "mine.j2").write_text(text, encoding="utf-8-sig", newline="\r\n")
    written = Configurations(network(template=template)).text(0, {})
    assert written.startswith("hostname sat-0-0\n")
    assert frr.daemons_for(written) == ["zebra", "bfdd", "ospfd", "ospf6d"]


@pytest.mark.parametrize("mistake", ["{{ adress }}", "{% for %}", "{{ 1 / 0 }}"])
def test_a_wrong_template_is_refused_with_its_line(tmp_path, mistake):
    (template := tmp_path / "mine.j2").write_text(f"hostname x\n{mistake}\n")
    with pytest.raises(skyslice.InputError, match=r"control\.template: mine\.j2, line 2"):
        Configurations(network(template=template)).text(0, {})


def test_what_has_no_routers_refuses_them(tmp_path):
    with pytest.raises(skyslice.InputError, match="real routers"):
        skyslice.simulate(overrides={"control.protocol": "isis"}, out=tmp_path / "run")
    with pytest.raises(skyslice.InputError, match="routers take no controller"):
        LiveEngine(network(), controller=["ryu.app.simple_switch_13"])
    with pytest.raises(skyslice.InputError, match="needs a template"):
        network(protocol="other")
