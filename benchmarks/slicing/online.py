"""Runs an allocator or a model-free agent through one episode, learning online, and times it."""

from itertools import pairwise
from time import process_time
from typing import Any

import gymnasium
import numpy as np
import torch
from sb3_contrib import TRPO
from stable_baselines3 import A2C, SAC, TD3
from stable_baselines3.common.noise import NormalActionNoise

from policies.slicing import make_allocator
from policies.slicing.env import Episode, play
from policies.slicing.paper_env import PaperEnv

#: Stable-Baselines3's defaults, but for two that would stop an agent from learning in 1,500 steps:
#: TRPO's rollout of 2,048, and TD3's lack of exploration noise.
AGENTS: dict[str, tuple[Any, dict[str, Any]]] = {
    "a2c": (A2C, {}),
    "trpo": (TRPO, {"n_steps": 100, "batch_size": 100}),
    "sac": (SAC, {}),
    "td3": (TD3, {"action_noise": NormalActionNoise(np.zeros(6), np.full(6, 0.1))}),
}


class Recorder(gymnasium.Wrapper):
    """Keeps each step's `info`, and the processor time that the environment itself took."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.infos: list[dict[str, Any]] = []
        self.seconds = 0.0

    def reset(self, **options: Any) -> Any:
        began = process_time()
        result = self.env.reset(**options)
        self.seconds += process_time() - began
        return result

    def step(self, action: Any) -> Any:
        began = process_time()
        result = self.env.step(action)
        self.infos.append(result[-1])
        self.seconds += process_time() - began
        return result


def run_agent(name: str, seed: int, windows: int) -> tuple[Episode, float]:
    """The episode, and the processor seconds a window spent deciding and learning."""
    torch.set_num_threads(1)
    env = Recorder(PaperEnv(windows=windows, area_share=False))
    algorithm, settings = AGENTS[name]
    model = algorithm("MlpPolicy", env, seed=seed, device="cpu", **settings)
    began = process_time()
    model.learn(windows)
    seconds = (process_time() - began - env.seconds) / len(env.infos)
    columns = ([info[key] for info in env.infos[:windows]] for key in ("blocks", "violated"))
    return Episode(*map(np.array, columns)), seconds


def run_allocator(name: str, seed: int, windows: int) -> tuple[Episode, float]:
    """The same for an allocator, which is timed on a replay of the episode, from a cold start."""
    env = PaperEnv(windows=windows)
    episode = play(make_allocator(name, slices=env.slices, budget=env.budget), env, seed)
    _, info = env.reset(seed=seed)
    infos = [info, *(env.advance(blocks) for blocks in episode.blocks)]
    allocator = make_allocator(name, slices=env.slices, budget=env.budget)
    began = process_time()
    for before, after in pairwise(infos):
        allocator.allocate(before["requested"], before["context"])
        allocator.learn(after["violated"], after["peak"])
    return episode, (process_time() - began) / windows
