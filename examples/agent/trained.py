"""An allocator trained with Stable-Baselines3. Run this file to train it; the scenario names it."""

from pathlib import Path
from typing import Annotated

import gymnasium
import typer
from safetensors.torch import load_file, save_file
from stable_baselines3 import PPO
from stable_baselines3.common.policies import BasePolicy

from policies.slicing.agent import AgentAllocator
from skyslice.errors import InputError

WEIGHTS = Path(__file__).with_name("weights.safetensors")


def new_model() -> PPO:
    """A live pool has no context features, so the environment must not show any."""
    env = gymnasium.make("skyslice/Slicing-v0", slices=2, windows=256, area_share=False)
    return PPO("MlpPolicy", env, n_steps=512, gamma=0, seed=0, device="cpu")


class Trained(AgentAllocator):
    def load(self) -> BasePolicy:
        if not WEIGHTS.exists():
            raise InputError(f"there is no {WEIGHTS}; train first, with: python {__file__}")
        policy = new_model().policy
        policy.load_state_dict(load_file(WEIGHTS))
        return policy


def train(steps: Annotated[int, typer.Option(min=1)] = 30_000) -> None:
    model = new_model().learn(steps)
    save_file(model.policy.state_dict(), WEIGHTS)
    print(f"Wrote {WEIGHTS}")


if __name__ == "__main__":
    typer.run(train)
