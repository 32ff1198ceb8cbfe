"""Real packets between dishes and their PoP."""

import re

import pytest

from tests.scenarios import ACCESS


@pytest.fixture(
    scope="module",
    params=[True, pytest.param(False, marks=pytest.mark.thorough)],
    ids=["fast path", "per hop"],
)
def run(request, launch):
    access = {"uplink": {"least_ms": 20}, "downlink": {"least_ms": 10}}
    with launch(ACCESS | {"access": access, "emulation": {"fast_path": request.param}}) as run:
        yield run


@pytest.mark.parametrize("station", ["near", "far"])
def test_a_ping_to_the_pop_takes_light_time_and_the_access_delay(run, station):
    printed = run.on(f"{station}-web", "ping", "-c", 20, "-i", 0.02, "pop-web").stdout
    least_ms = min(map(float, re.findall(r"time=([\d.]+)", printed)))
    run.wait_for(f"SELECT count(geometric_ms) FROM probes WHERE source = '{station}'")
    query = "SELECT geometric_ms FROM probes WHERE source = ? AND lost IS NULL ORDER BY t_s DESC"
    assert least_ms == pytest.approx(run.one(query, station) + 30, abs=3)


def test_the_other_gateway_stands_in_for_one_that_fails(run, until):
    run.live.fault("link", "west", "pop")
    until(lambda: run.on("near-web", "ping", "-c", 1, "-W", 1, "pop-web").returncode == 0)
    run.live.fault("link", "east", "pop")
    until(lambda: run.on("near-web", "ping", "-c", 1, "-W", 1, "pop-web").returncode == 1)
