"""The examples, and the tutorial's commands."""

import csv
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import skyslice as api
from skyslice import simulate

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@pytest.fixture
def summary(tmp_path):
    numbers = count()

    def run(folder, *overrides, seconds=300):
        out = tmp_path / str(next(numbers))
        figures = simulate(folder / "scenario.toml", seconds, overrides=overrides, out=out).summary
        assert figures["policy_fallbacks"] == 0
        return figures

    return run


def test_the_allocator_violates_seldom_with_a_fraction_of_the_pool(summary):
    figures = summary(EXAMPLES / "allocator", seconds=1000)
    assert figures["sla_violation_rate"] < 0.05
    assert figures["mean_resource_blocks"] < 50


def test_the_router_goes_around_the_busy_path(summary):
    own = summary(EXAMPLES / "router")
    base = summary(EXAMPLES / "router", "slices.video.routing=min-delay")
    assert own["slice.video.delivered_mbps"] > 0.9 > 0.75 > base["slice.video.delivered_mbps"]


@pytest.mark.thorough
def test_the_placer_moves_less_than_the_search(summary):
    own = summary(EXAMPLES / "placer", seconds=1500)
    search = summary(EXAMPLES / "placer", "chaining.placer=search", seconds=1500)
    assert own["chain_migrations"] < search["chain_migrations"]
    assert own["delivered_mbps"] == pytest.approx(0.5 * 1158 / 1200, rel=0.01)


def test_the_surface_needs_fewer_blocks_than_a_random_one(summary):
    walled = "cells.0.wall_loss_db=100", "slicing.allocator=headroom"
    own = summary(EXAMPLES / "surface", *walled)
    scattered = summary(EXAMPLES / "surface", *walled, "cells.0.policy=random")
    assert own["mean_resource_blocks"] < scattered["mean_resource_blocks"]


def test_a_model_from_stable_baselines_allocates(summary, tmp_path):
    folder = shutil.copytree(EXAMPLES / "agent", tmp_path / "agent")
    runpy.run_path(folder / "trained.py")["train"](steps=512)
    figures = summary(folder, seconds=50)
    assert 0 < figures["mean_resource_blocks"] <= 200
    assert figures["delivered_mbps"] > 0


@pytest.mark.thorough
def test_the_sized_pool_is_the_least_that_meets_the_slas(summary, tmp_path):
    folder = EXAMPLES / "pool_size"
    found = api.size(
        folder / "scenario.toml",
        seeds=1,
        duration_s=480,
        most_blocks=127,
        workers=1,
        out=tmp_path / "size",
    )
    sizes = {row.station: row.blocks for row in found.rows}
    met = []
    for fewer in (1, 0):
        pools = sizes | {"Nairobi": sizes["Nairobi"] - fewer}
        keys = (f"slicing.pools.{name}={blocks}" for name, blocks in pools.items())
        met.append(summary(folder, *keys, seconds=480)["sla_met"])
    assert met == [0, 1]


def test_the_tutorial_works_up_to_the_live_run(tmp_path):
    steps = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/own-policy.md").read_text(), re.DOTALL)
    assert steps[-1].startswith("skyslice run ")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"SKYSLICE": str(ROOT), "PATH": path}
    subprocess.run(["bash", "-ec", "".join(steps[:-1])], cwd=tmp_path, env=environment, check=True)
    assert json.loads((tmp_path / "first/summary.json").read_text())["policy_fallbacks"] == 0
    with (tmp_path / "comparison/results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["figure"] == "sla_violation_rate"]
    assert [row["runs"] for row in rows] == ["3"] * 4
    assert (tmp_path / "comparison/sla_violation_rate.png").stat().st_size > 5000
