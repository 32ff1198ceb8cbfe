"""The `ppo` policy: a network weighs the users, and the phases follow their weighted channels.

The network sees one user at a time, so its weights serve any number of users and elements. It
runs in numpy; only training needs torch. Everything here takes leading batch axes.
"""

from pathlib import Path

import numpy as np

from policies.starris.powers import serve_nearest
from policies.starris.problem import Answer, Channels, Rules
from policies.starris.weights import Layers, load_weights
from skyslice.arrays import Complexes, Floats

#: An action of 1 multiplies a user's weight by e to this power.
WEIGHT_RANGE = 2.5


class Alignment:
    """Each user's paths through the surface, along the base station's strongest beam."""

    def __init__(self, channels: Channels) -> None:
        incident = channels.incident
        beam = np.linalg.eigh(incident.conj().mT @ incident)[1][..., -1:]
        straight = channels.direct @ beam
        # Turned so that a surface matched to them arrives in phase with the direct link.
        self._paths = channels.onward * (incident @ beam).mT * np.exp(-1j * np.angle(straight))
        self._straight = abs(straight[..., 0])
        self._sides = np.stack([~channels.indoor, channels.indoor]).astype(float)

    def strengths(self) -> Floats:
        """The norm of each user's paths."""
        return np.sqrt(np.vecdot(self._paths, self._paths).real) + 1e-30

    def features(self) -> Floats:
        """(K, 8): how strong each user is, and how it lies to the others on its side."""
        strength = self.strengths()
        unit = self._paths / strength[..., None]
        together = self._sides.T @ self._sides
        crowd = together.sum(axis=0)
        overlap = np.vecdot(unit, together @ unit) - 1
        overlap /= np.sqrt(np.maximum(crowd - 1, 1))
        level = np.log(strength)
        reach = strength * np.sqrt(unit.shape[-1] / len(crowd))
        columns = (
            level - level.mean(axis=-1, keepdims=True),
            level - level @ together / crowd,
            4 / (2 + np.log1p(reach**2 / len(crowd))),
            4 * self._straight / (self._straight + reach),
            2 * abs(overlap),
            2 * overlap.real,
            2 * overlap.imag,
            np.arctan2(overlap.imag, overlap.real) * (crowd > 1) / 2,
        )
        return np.stack(columns, axis=-1)

    def surface(self, actions: Floats) -> Complexes:
        """The wanted surface, (2, N), from each user's log weight and phase, (K, 2) in ±1."""
        weights = np.exp(WEIGHT_RANGE * actions[..., 0] - 1j * np.pi * actions[..., 1])
        return ((self._sides * weights[..., None, :]) @ self._paths).conj()


def act(layers: Layers, features: Floats) -> Floats:
    """The network's mean action for each user."""
    *hidden, (last_matrix, last_bias) = layers
    for matrix, bias in hidden:
        features = np.tanh(features @ matrix.T + bias)
    return (features @ last_matrix.T + last_bias).clip(-1, 1)


class Ppo:
    def __init__(self, weights: Path | None = None) -> None:
        self._layers = load_weights(weights)

    def configure(self, channels: Channels, rules: Rules) -> Answer:
        alignment = Alignment(channels)
        actions = act(self._layers, alignment.features())
        return serve_nearest(channels, rules, alignment.surface(actions))
