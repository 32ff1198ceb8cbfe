"""Trains an allocator and a router on network.toml. scenario.toml names the files that it saves."""

from pathlib import Path
from typing import Annotated

import typer
from stable_baselines3 import PPO

import skyslice

HERE = Path(__file__).parent
FILES = {"skyslice/Slicing-v0": "slicer.zip", "skyslice/Routing-v0": "splitter.zip"}


def train(steps: Annotated[int, typer.Option(min=1)] = 30_000) -> None:
    for name, file in FILES.items():
        env = skyslice.vec_env(name, HERE / "network.toml")
        # An action shows in the very next reward, so later ones would only add noise.
        model = PPO("MlpPolicy", env, n_steps=64, gamma=0, learning_rate=1e-3, seed=0, device="cpu")
        model.learn(steps).save(HERE / file)
        print(f"Wrote {HERE / file}")


if __name__ == "__main__":
    typer.run(train)
