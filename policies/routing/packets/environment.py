"""The packet simulator as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from policies.routing.fl_a2c.settings import DELAY_UNIT_S
from policies.routing.packets.episodes import draw_episode
from policies.routing.packets.features import LOCAL_FEATURES
from policies.routing.packets.forwarders import queue_aware
from policies.routing.packets.run import advance
from policies.routing.packets.simulator import Decisions, PacketSimulator
from policies.routing.packets.view import SLOT_S
from policies.routing.shells import PAPER_SHELL, shell_network
from skyslice.arrays import Bools, Floats
from skyslice.errors import InputError

PORTS = 4
#: A simulation warms up for this long before its first episode, and is replaced at this age.
WARM_S, LIFETIME_S = 0.1, 5.0


class RoutingEnv(gymnasium.Env):
    """An episode is one packet's journey, among traffic that the queue-aware rule forwards.

    The observation has a row for each port: the seven features, then 1 if the port is open. The
    action is a port, and a closed one drops the packet. The reward is FL-A2C's, without shaping.
    """

    def __init__(self, walker: dict[str, Any] | None = None) -> None:
        self._network = shell_network(walker or PAPER_SHELL)
        self.observation_space = gymnasium.spaces.Box(
            -1, 4, (PORTS, LOCAL_FEATURES + 1), np.float32
        )
        self.action_space = gymnasium.spaces.Discrete(PORTS)
        self._simulator: PacketSimulator | None = None
        self._decisions: Decisions
        #: The followed packet's row among the decisions that wait to be forwarded, if it has one.
        self._row: int | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        if (
            seed is not None
            or self._simulator is None
            or self._simulator.slot * SLOT_S > LIFETIME_S
        ):
            self._simulator = draw_episode(self._network, self.np_random)
            while self._simulator.slot * SLOT_S < WARM_S:
                advance(self._simulator, queue_aware)
        elif self._row is not None:
            self._simulator.forward(queue_aware(self._simulator, self._decisions))
        while self._simulator.slot * SLOT_S < 2 * LIFETIME_S:
            self._decisions = self._simulator.observe()
            if len(fresh := np.flatnonzero(self._decisions.packets["hops"] == 0)):
                self._row = int(self.np_random.choice(fresh))
                return self._observation(), {}
            self._simulator.forward(queue_aware(self._simulator, self._decisions))
        raise InputError("walker: no packet in this shell has a choice of ports; use a larger one")

    def step(self, action: int) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if self._simulator is None or self._row is None:
            raise gymnasium.error.ResetNeeded("the packet's journey is over; call reset")
        simulator, number = self._simulator, self._decisions.number[self._row]
        since_s = self._decisions.packets["time_s"][self._row]
        scores = queue_aware(simulator, self._decisions)
        chosen = (np.arange(PORTS) == action) & self.action_masks()
        scores[self._row] = np.where(chosen, 0, -np.inf)[: scores.shape[1]]
        while True:
            simulator.forward(scores)
            ended, end_s, delivered = simulator.ended()
            for index in np.flatnonzero(ended == number):
                self._row, arrived = None, bool(delivered[index])
                reward = 2 * arrived - 1 - (end_s[index] - since_s) / DELAY_UNIT_S
                return self._observation(), float(reward), True, False, {"delivered": arrived}
            self._decisions = simulator.observe()
            for index in np.flatnonzero(self._decisions.number == number):
                self._row = int(index)
                reward = (since_s - self._decisions.packets["time_s"][index]) / DELAY_UNIT_S
                return self._observation(), float(reward), False, False, {}
            scores = queue_aware(simulator, self._decisions)

    def action_masks(self) -> Bools:
        """The open ports, as MaskablePPO asks for them."""
        return self._observation()[:, LOCAL_FEATURES] > 0

    def _observation(self) -> Floats:
        observation = np.zeros((PORTS, LOCAL_FEATURES + 1), np.float32)
        if self._row is not None:
            features = self._decisions.features[self._row, :, :LOCAL_FEATURES]
            seen = np.c_[features, self._decisions.is_open[self._row]]
            observation[: len(seen)] = seen
        return observation
