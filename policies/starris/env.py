"""The learning problem, one step at a time for Gymnasium and in batches for training.

An action does not change the next channel, so each episode is one step: a contextual bandit.
"""

from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from policies.starris.elements import Hardware, project
from policies.starris.powers import share_out, target_snrs
from policies.starris.ppo import Alignment
from policies.starris.problem import Answer, Channels, Rules
from policies.starris.scene import Scene, estimate
from policies.starris.weights import WIDTHS
from skyslice.arrays import Complexes, Floats
from skyslice.errors import InputError, suggest
from skyslice.scenario.cells import SurfaceSettings

Design = Literal["raw", "aligned"]
#: Observations are clipped to this.
REACH = 10


class Batch:
    """Fresh channels, what the agent sees of them, and what its actions would earn.

    `raw` is the paper's design: it sees every channel and sets each element's split and two
    phases, and each user's power. `aligned` is the design of the `ppo` policy.
    """

    def __init__(self, scene: Scene, design: Design, rng: np.random.Generator, count: int) -> None:
        self._rules = Rules.of(scene.settings)
        self.channels = scene.draw(rng, count)
        known = self._known = estimate(self.channels, self._rules.csi_error, rng)
        self._alignment = Alignment(known) if design == "aligned" else None
        if self._alignment:
            seen = self._alignment.features()
        else:
            links = zip((known.incident, known.onward, known.direct), scene.scales(), strict=True)
            flat = [(link * (1 / scale)).reshape(count, -1) for link, scale in links]
            seen = np.concatenate(flat, axis=1, dtype=np.complex64).view(np.float32)
        self.observations = seen.astype(np.float32, copy=False).clip(-REACH, REACH)

    def rates(self, actions: Floats) -> Floats:
        """Each user's bit/s/Hz, (count, K)."""
        count, users, elements = self.channels.onward.shape
        actions = actions.clip(-1, 1)
        if self._alignment:
            surface = self._settable(self._alignment.surface(actions.reshape(count, users, -1)))
            times = np.ones(users)
            targets = target_snrs(self._rules.min_rates, times, 1.0)
            powers = np.array(
                [share_out(gains, times, targets)[0] for gains in self._known.gains(*surface)]
            )
        else:
            split, phases, logits = np.split(actions, [elements, 3 * elements], axis=1)
            amplitudes = np.sqrt(np.stack([1 - split, 1 + split], axis=1) / 2)
            angles = np.pi * phases.reshape(count, 2, elements)
            surface = self._settable(amplitudes * (np.cos(angles) + 1j * np.sin(angles)))
            powers = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        return Answer(surface[0], surface[1], powers).rates(self.channels)

    def rewards(self, rates: Floats) -> Floats:
        """The sum rate, or −1 if any user is short of its minimum rate."""
        return np.where(self._rules.short(rates).any(axis=1), -1, rates.sum(axis=1))

    def _settable(self, wanted: Complexes) -> tuple[Complexes, Complexes]:
        """The nearest transmit and reflect coefficients to a batch of wanted surfaces."""
        side_by_side = np.ascontiguousarray(wanted.swapaxes(0, 1), complex).reshape(2, -1)
        reflect, transmit = project(side_by_side, *Hardware.of(self._rules))
        return transmit.reshape(len(wanted), -1), reflect.reshape(len(wanted), -1)


def spaces(scene: Scene, design: Design) -> tuple[Box, Box]:
    """The observation and action spaces."""
    if design not in ("raw", "aligned"):
        raise InputError(f"no design {design!r}; {suggest(design, ('raw', 'aligned'))}")
    if scene.settings.mode == "time-switching":
        raise InputError("the agent has no action for the time share; choose another mode")
    users, elements = len(scene.indoor), scene.settings.elements
    seen = Batch(scene, design, np.random.default_rng(0), 1).observations.shape[1:]
    actions = users * WIDTHS[-1] if design == "aligned" else 3 * elements + users
    return Box(-REACH, REACH, seen), Box(-1, 1, (actions,))


class StarRisEnv(gymnasium.Env):
    """`skyslice/StarRis-v0`. Its other arguments are the keys of `SurfaceSettings`."""

    def __init__(self, design: Design = "raw", **settings: Any) -> None:
        self._scene, self._design = Scene(SurfaceSettings(**settings)), design
        self.observation_space, self.action_space = spaces(self._scene, design)

    @property
    def channels(self) -> Channels:
        """The true channels behind the last observation."""
        return self._batch.channels[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._batch = Batch(self._scene, self._design, self.np_random, 1)
        return self._batch.observations[0], {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        rates = self._batch.rates(np.asarray(action)[None])
        reward = float(self._batch.rewards(rates)[0])
        return self._batch.observations[0].copy(), reward, True, False, {"rates": rates[0]}
