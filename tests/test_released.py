"""What version 0.1.0 wrote, and the names that its manual shows, still work.

That version made the files in `released/` from `small.toml`. In `scenario.json`, only `python_path`
has been changed, from the folder in which it ran.
"""

import json
import pkgutil
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import skyslice as api
from policies.congestion.simulator import Flow, Link, Simulation
from policies.congestion.tables import load_control
from policies.routing import make_router
from policies.routing.fl_a2c.networks import load_actor, outputs
from policies.routing.shells import PAPER_SHELL, gravity, shell_network
from workbench.sweeps.outcomes import saved_outcome

RELEASED = Path(__file__).with_name("released")
NAMES = """
    controller.app emulation.congestion:KernelQlcc emulation.functions.builtin
    policies.chaining.instances:from_networkx policies.chaining.problem:Problem
    policies.congestion.simulator:Flow policies.congestion.simulator:Link
    policies.congestion.simulator:Simulation policies.routing:check_routing
    policies.routing:make_router policies.routing.flows.solver:Flows
    policies.routing.packets.run:simulate_packets policies.routing.shortest:least_delay_paths
    policies.slicing:Allocator policies.slicing:load_states policies.slicing:make_allocator
    policies.slicing:save_states policies.slicing.agent:AgentAllocator policies.slicing.env:play
    policies.starris:Answer policies.starris:Channels policies.starris:Rules
    policies.starris.powers:serve_nearest skyslice.addresses:PATH_PROBE_PORT
    skyslice.addresses:SINK_PORT skyslice.addresses:SLICE_PROBE_PORT skyslice.addresses:datapath_id
    skyslice.addresses:host_address skyslice.addresses:host_mac skyslice.addresses:host_port
    skyslice.addresses:node_of skyslice.addresses:switch_name skyslice.arrays:Bools
    skyslice.arrays:Floats skyslice.clock:RunIdentity.parse skyslice.errors:InputError
    skyslice.graph:Graph skyslice.hosts:list_hosts skyslice.network:Network
    skyslice.paths:shortest_trees skyslice.record.sla:judge skyslice.record.store:open_record
    skyslice.routes:Demands skyslice.routes:Routing skyslice.routes:WeightedPath
    skyslice.scenario:load_scenario skyslice.scenario.traffic:DemandLog skyslice.traces:read_trace
    skyslice.workload.demand:read_demand
"""


@pytest.mark.parametrize("name", NAMES.split())
def test_a_name_from_the_manual_can_be_imported(name):
    assert pkgutil.resolve_name(name)


def only_keys_of(stored, loaded):
    """What was loaded, without the keys that later versions have added."""
    if isinstance(stored, dict):
        return {key: only_keys_of(value, loaded[key]) for key, value in stored.items()}
    if isinstance(stored, list):
        return [only_keys_of(*pair) for pair in zip(stored, loaded, strict=True)]
    return loaded


def test_a_stored_scenario_keeps_every_value_and_its_allocators_start_warm(tmp_path):
    stored, scenario = (
        json.loads((RELEASED / "scenario.json").read_text()),
        api.load(RELEASED / "scenario.json"),
    )
    loaded = scenario.model_dump(mode="json")
    assert only_keys_of(stored, loaded) == stored | {"python_path": [str(RELEASED)]}
    warm = {"slicing.warm_start": RELEASED / "allocators.npz"}
    cold, warm = (
        api.simulate(scenario, 10, overrides=each, out=tmp_path / name).table("windows")
        for name, each in (("cold", {}), ("warm", warm))
    )
    assert warm["blocks"].mean() < cold["blocks"].mean() == 200


def test_stored_weights_place_a_chain(tmp_path):
    keys = {"chaining.weights": "taca.safetensors", "chaining.learning_steps": 0}
    run = api.simulate(RELEASED / "small.toml", 20, overrides=keys, placer="taca", out=tmp_path)
    assert (run.caveats, set(run.table("functions")["kind"])) == ([], {"monitor"})


def test_a_stored_scene_gives_the_stored_surface(skyslice, tmp_path):
    assert skyslice("starris", RELEASED / "scene.npz", "--out", "again").returncode == 0
    with np.load(RELEASED / "surface.npz") as old, np.load(tmp_path / "again/surface.npz") as new:
        assert set(old) == set(new)
        assert new["rates"] == pytest.approx(old["rates"], rel=1e-3)


def test_a_stored_outcome_and_a_stored_record_open_whole(tmp_path):
    outcome = saved_outcome(RELEASED, SimpleNamespace(name="outcome", keeps_record=False))
    assert outcome.summary == json.loads((RELEASED / "outcome.json").read_text())["summary"]
    run = api.open_run(shutil.copytree(RELEASED / "run", tmp_path / "run"))
    stored = json.loads((RELEASED / "run/summary.json").read_text())
    assert len(run.table("probes").query("kind == 'path'")) == stored["path_probes"]
    assert run.summary["mean_resource_blocks"] == stored["mean_resource_blocks"]


def test_a_stored_actor_gives_the_scores_and_the_paths_that_it_gave():
    actor, inputs = load_actor(RELEASED / "fl-a2c.npz"), np.linspace(0, 2, 36, dtype="f4")
    scores = outputs(actor, np.zeros(1, int), inputs.reshape(1, 4, 9), np.ones((1, 4), bool))
    assert scores[0] == pytest.approx([-1.1503, -4.9689, -8.7262, -12.483], abs=1e-3)
    keys = {"policies.fl-a2c.weights": RELEASED / "fl-a2c.npz"}
    router = make_router(api.load("default", keys).policy("fl-a2c"))
    graph = shell_network(PAPER_SHELL).graph(0)
    demands = gravity(np.arange(0, 100, 9), np.ones(12), np.ones(12))
    assert router.route(graph, demands, np.zeros((len(graph.links), 2))).fallbacks == 0


def test_a_stored_table_keeps_its_actions_and_fills_a_link():
    control = load_control(str(RELEASED / "qlcc.npz"))
    with np.load(RELEASED / "qlcc.npz") as stored:
        assert np.array_equal(control.table, stored["table"])
    outcome = Simulation(Link(), [Flow()], 30, control=control).run().outcome(2)
    assert (outcome.utilisation, outcome.delay_ms) == pytest.approx((0.97, 13.4), rel=0.03)


def test_stored_surface_weights_set_a_surface(skyslice):
    done = skyslice("starris", "--policy", "ppo", "--weights", RELEASED / "ppo.safetensors")
    assert done.returncode == 0, done.stderr
