"""What is said about a workload before it runs."""

import os
from pathlib import Path

import pytest

from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.scenario import load_scenario
from skyslice.workload.checks import workload_notes
from skyslice.workload.load import peak_load

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})


def network(*overrides):
    return Network(load_scenario("default", overrides))


def one_flow(keys, most="", fast_path="false"):
    traffic = f'kind="many-to-one", sources=["London"], destinations=["Sydney"], {keys}'
    return network(
        "radio={}",
        f"emulation.fast_path={fast_path}",
        f'slices=[{{name="a", {most} traffic=[{{{traffic}}}]}}]',
    )


def test_the_default_load_is_within_two_cores():
    assert peak_load(network()).share < 1
    assert workload_notes(network()) == []


def test_load_counts_packets_through_switches():
    heavy = one_flow("rate_mbps=50, start_s=100, stop_s=110")
    london, sydney = heavy.station_nodes[:1], heavy.node("Sydney", "")
    switches = len(shortest_trees(heavy.graph(0), london).path(0, sydney))
    load = peak_load(heavy)
    assert 100 <= load.t_s < 110
    assert (load.offered_mbps, load.share) == pytest.approx((50, 50 / 25 * switches / 9))
    assert "beyond this machine" in workload_notes(heavy)[0]
    assert workload_notes(heavy, 90)[0].startswith("No flow starts until 100")
    small = peak_load(one_flow("rate_mbps=5, packet_bytes=120"))
    assert small.share == pytest.approx(load.share)


def test_the_fast_path_carries_what_the_switches_cannot_and_has_a_limit_of_its_own():
    assert workload_notes(one_flow("rate_mbps=100", fast_path="true")) == []
    flood = one_flow("rate_mbps=150, packet_bytes=100", fast_path="true")
    assert "beyond this machine" in workload_notes(flood)[0]


def test_a_slices_maximum_spares_the_machine():
    assert peak_load(one_flow('rate_mbps=90, protocol="tcp"')).share > 1
    capped = peak_load(one_flow('rate_mbps=90, protocol="tcp"', "max_mbps=2,"))
    assert capped.offered_mbps == pytest.approx(2)
    assert peak_load(one_flow("rate_mbps=90", "max_mbps=2,")).share < 0.5


def test_gaps_are_counted(tmp_path):
    rows = "".join(f"{t},London,iot,up,0.1\n" for t in (0, 1, 2, 9))
    (log := tmp_path / "log.csv").write_text("time,station,slice,direction,mbps\n" + rows)
    found = workload_notes(network(f'workloads=[{{kind="demand", file="{log}"}}]'))
    assert found == ["log.csv plays for 10 s; its gaps (1) keep the rate before them."]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ('apps=[{host="london-vido", command="true"}]', "apps.0.host.*'london-video'"),
        ('apps=[{host="london-iot", command=" "}]', "write a command"),
        ('apps=[{host="london-iot", command="true", folder="nowhere"}]', "no folder"),
        ('slices.iot.sla={loss=0.1, stations=["Tokio"]}', "sla.stations.*'Tokyo'"),
    ],
)
def test_wrong_names_are_refused(override, message):
    with pytest.raises(InputError, match=message):
        workload_notes(network(override))


def test_the_example_is_valid_and_light():
    found = workload_notes(Network(load_scenario(EXAMPLES / "own_work.toml")))
    assert found == ["demand.csv plays for 30 s."]
