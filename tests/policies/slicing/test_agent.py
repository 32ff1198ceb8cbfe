import gymnasium
import pytest
from stable_baselines3 import A2C

from policies.slicing import make_allocator
from policies.slicing.env import play
from skyslice.errors import InputError

SUBCLASS = """
from pathlib import Path
from stable_baselines3 import A2C
from policies.slicing.agent import AgentAllocator

class Trained(AgentAllocator):
    def load(self):
        return A2C.load(Path(__file__).with_name("model.zip"))
"""


def test_a_trained_model_allocates_exactly_as_it_acts_in_the_environment(tmp_path, monkeypatch):
    env = gymnasium.make("skyslice/Slicing-v0", slices=3, budget=90, windows=300)
    model = A2C("MlpPolicy", env, seed=0).learn(50)
    model.save(tmp_path / "model.zip")
    (tmp_path / "trained_agent.py").write_text(SUBCLASS)
    monkeypatch.syspath_prepend(tmp_path)

    observation, _ = env.reset(seed=7)
    acted = []
    for _ in range(300):
        observation, *_, info = env.step(model.predict(observation, deterministic=True)[0])
        acted.append(tuple(info["blocks"]))
    allocator = make_allocator("trained_agent:Trained", slices=3, budget=90)
    assert list(map(tuple, play(allocator, env, 7).blocks)) == acted
    assert len(set(acted)) > 5

    with pytest.raises(InputError, match="area_share=False"):
        allocator.allocate([1, 2, 3])
    with pytest.raises(InputError, match="trained on 3 slices"):
        make_allocator("trained_agent:Trained", slices=4, budget=90)
