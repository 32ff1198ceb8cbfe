"""Every satellite's networks, stacked, and what an optimiser and FedProx keep beside them."""

from typing import NamedTuple

import numpy as np

from policies.routing.fl_a2c.networks import initial_weights, outputs
from policies.routing.packets.features import DETOUR
from skyslice.arrays import Floats, Ints


class Stack(NamedTuple):
    """One kind of network. Each array has a row for each satellite."""

    weights: Floats
    #: The model that the cluster head last sent down.
    anchor: Floats
    #: Adam's two moments.
    mean: Floats
    square: Floats

    def select(self, rows: Ints) -> "Stack":
        return Stack._make(array[rows] for array in self)

    def assign(self, rows: Ints, part: "Stack") -> None:
        for array, values in zip(self, part, strict=True):
            array[rows] = values


class Models(NamedTuple):
    actor: Stack
    critic: Stack


def initial_models(satellites: int, seed: int, features: int) -> Models:
    """All satellites start from one model, which is what lets their weights be averaged."""
    rng, stacks = np.random.default_rng(seed), []
    for inputs in (features, 2 * features):
        weights = np.tile(initial_weights(inputs, rng), (satellites, 1))
        stacks.append(Stack(weights, weights.copy(), 0 * weights, 0 * weights))
    return Models(*stacks)


def summary(rows: np.ndarray) -> Floats:
    """The critic's input: the open port of least detour, and the mean over the open ports."""
    features, is_open = rows["features"], rows["is_open"][..., None]
    port = np.where(is_open, features[..., DETOUR, None], np.inf).argmin(axis=-2, keepdims=True)
    least = np.take_along_axis(features, port, axis=-2)[..., 0, :]
    mean = (features * is_open).sum(axis=-2) / np.maximum(1, is_open.sum(axis=-2))
    return np.concatenate([least, mean], axis=-1, dtype=np.float32)


def values(critics: Floats, rows: np.ndarray) -> Floats:
    """What each row's own satellite thinks of it."""
    every = np.ones((len(rows), 1), bool)
    return outputs(critics, rows["agent"], summary(rows)[:, None].copy(), every)[:, 0]
