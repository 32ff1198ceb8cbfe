"""The environments' steps a second on one core, and what PPO learns in them."""

import time
from collections.abc import Callable
from tempfile import mkdtemp
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO

import skyslice
from benchmarks.options import Figures, Options

SCENARIOS = {"default": "default", "starlink": "starlink"}
#: Light traffic has nothing to teach a router. Here one pair alone wants three lasers.
BUSY = {"slices.video.traffic.1.arrivals_per_s": 6, "slicing.allocator": "headroom"}
UNSEEN_SEED, TRIAL_S = 10_001, 1800


def run(options: Options) -> Figures:
    torch.set_num_threads(1)
    steps, figures = 20 if options.quick else 200, Figures()
    for kind in ("Slicing", "Routing"):
        name = f"skyslice/{kind}-v0"
        for label, scenario in SCENARIOS.items():
            one = gymnasium.make(name, scenario=scenario)
            many = skyslice.vec_env(name, scenario)
            key = f"{kind.lower()}_{label}"
            figures[f"{key}_steps_per_s"] = _steps_per_s(one, one.action_space.sample, steps)
            actions = np.array([many.action_space.sample() for _ in range(many.num_envs)])
            figures[f"{key}_seats"] = many.num_envs
            figures[f"{key}_vector_steps_per_s"] = many.num_envs * _steps_per_s(
                many, actions.copy, steps
            )
    return (
        figures
        if options.quick
        else figures | _trained_allocator(options) | _trained_router(options)
    )


def _steps_per_s(env: Any, action: Callable[[], Any], steps: int) -> float:
    """Of a second episode, with its reset: the first compiles, and works out the contact plan."""
    for _ in range(2):
        start = time.process_time()
        env.reset()
        for _ in range(steps):
            env.step(action())
    return steps / (time.process_time() - start)


def _trial(scenario: skyslice.Scenario, options: Options, **policy: Any) -> skyslice.Run:
    """A simulation with a seed that training has not seen."""
    overrides, out = {"seed": UNSEEN_SEED, "slicing.shadow": []}, mkdtemp(dir=options.out)
    return skyslice.simulate(scenario, TRIAL_S, overrides=overrides, out=out, **policy)


def _trained_allocator(options: Options) -> Figures:
    scenario = skyslice.load("default")
    env = skyslice.vec_env("skyslice/Slicing-v0", scenario)
    start = time.process_time()
    model = PPO("MlpPolicy", env, n_steps=64, gamma=0, learning_rate=1e-3, seed=options.seed)
    model.learn(60_000)
    figures = {"ppo_allocator_training_s": time.process_time() - start}
    for name, allocator in {"ppo": model, "mbrl": "mbrl", "forecast": "forecast"}.items():
        summary = _trial(scenario, options, allocator=allocator).summary
        figures[f"{name}_blocks"] = summary["mean_resource_blocks"]
        figures[f"{name}_violation_rate"] = summary["sla_violation_rate"]
    return figures


def _trained_router(options: Options) -> Figures:
    scenario = skyslice.load("default", BUSY)
    env = skyslice.vec_env("skyslice/Routing-v0", scenario, slices=["video"])
    start = time.process_time()
    model = PPO("MlpPolicy", env, n_steps=64, gamma=0, learning_rate=1e-3, seed=options.seed)
    model.learn(60_000)
    figures = {"ppo_router_training_s": time.process_time() - start}
    routers = {"ppo": model} | {name: name for name in ("min-delay", "balanced", "fl-a2c")}
    for name, router in routers.items():
        done = _trial(scenario, options, router=router)
        query = "SELECT total(received_bytes) / total(sent_bytes) FROM flows WHERE slice = 'video'"
        ((share,),) = done.rows(query)
        figures[f"{name.replace('-', '_')}_video_delivered"] = share
    return figures
