"""Surfaces that ignore the channels. Their powers are still the best ones."""

import numpy as np

from policies.starris.powers import serve, serve_nearest
from policies.starris.problem import Answer, Channels, Rules
from policies.starris.scene import scatter


class Off:
    """No surface: only the direct links remain."""

    def configure(self, channels: Channels, rules: Rules) -> Answer:
        return serve(channels, rules, np.zeros((2, len(channels.incident)), complex))


class RandomPhases:
    """Each element gets random phases and a random split."""

    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)

    def configure(self, channels: Channels, rules: Rules) -> Answer:
        return serve_nearest(channels, rules, scatter(self._rng, (2, len(channels.incident))))
