"""QLCC's decision problem as a Gymnasium environment: `skyslice/Congestion-v0`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from policies.congestion.control import Control
from policies.congestion.layout import GAINS, SHAPE
from policies.congestion.links import DURATION_S, MIX, draw_episode
from policies.congestion.simulator import Flow, Link, Simulation
from policies.congestion.tables import Threshold, tabulate
from skyslice.arrays import Ints


class CongestionEnv(gymnasium.Env[Ints, Any]):
    """A step is one round trip of one flow; any other QLCC flows follow `tables.Threshold`.

    The constants are the hand-set ones, with which a table that is learned here would run.
    The observation is each feature's bin (`layout.EDGES`), and the action picks a gain
    (`layout.GAINS`). Without a `link`, every episode draws one of the training links.
    """

    def __init__(self, link: Link | None = None, duration_s: float = DURATION_S) -> None:
        self.observation_space = spaces.MultiDiscrete(list(SHAPE))
        self.action_space = spaces.Discrete(len(GAINS))
        self._link, self._duration_s = link, duration_s
        self._control = Control(tabulate(Threshold()))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Ints, dict[str, Any]]:
        super().reset(seed=seed)
        episode = draw_episode(self.np_random, str(self.np_random.choice(MIX)))
        link, flows = (self._link, (Flow(),)) if self._link else (episode.link, episode.flows)
        self.simulation = Simulation(
            link, flows, self._duration_s, seed=episode.seed, control=self._control
        )
        self._deciding = self._advance()
        return self._observe(), {}

    def step(self, action: int) -> tuple[Ints, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ValueError(f"an action is from 0 to {len(GAINS) - 1}, not {action!r}")
        if self._deciding:
            self.simulation.overrule(int(action))
            self._deciding = self._advance()
        if not self._deciding:
            return self._observe(), 0.0, False, True, {"outcome": self.simulation.outcome()}
        return self._observe(), float(self.simulation.decisions["reward"][-1]), False, False, {}

    def _advance(self) -> bool:
        """Run to the first flow's next decision. False if time ran out first."""
        while True:
            before = len(self.simulation.decisions)
            decisions = self.simulation.run(pause=True).decisions
            if len(decisions) == before or decisions["flow"][-1] == 0:
                return len(decisions) > before

    def _observe(self) -> Ints:
        return np.array(np.unravel_index(self.simulation.flows["sender"]["state"][0], SHAPE))
