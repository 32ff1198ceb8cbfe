"""The networks: two hidden layers of ReLUs, each network stored as one flat row of weights.

An actor scores one port at a time, so it serves any number of ports. Read the network in
`local.stacked_outputs`, where it is three matrix products. `outputs_in_order` is its inference,
compiled. Routing by the matrix products instead is 3 to 4 times slower in `scripts/bench routing`,
because most of a trained actor's units are silent, and a product cannot skip them.
"""

import zipfile
from pathlib import Path

import numpy as np
from numba import njit

from policies import provenance
from policies.routing.packets.features import FEATURES, LOCAL_FEATURES
from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError
from skyslice.files.writing import replacing

#: The paper's layers, and ours, which route several times as fast.
WIDE, NARROW = 128, 32
#: By the number of inputs. A critic has twice as many as its actor.
HIDDEN = {LOCAL_FEATURES: WIDE, 2 * LOCAL_FEATURES: WIDE, FEATURES: NARROW, 2 * FEATURES: NARROW}
#: Format 1 has no provenance, and its actors see only the local features.
FORMAT = 2
SHIPPED = Path(__file__).with_name("actor.npz")


def layer_shapes(inputs: int) -> list[tuple[int, int]]:
    """Each layer's weights and then its biases, in the order of a flat row."""
    size = HIDDEN[inputs]
    return [(inputs, size), (1, size), (size, size), (1, size), (size, 1), (1, 1)]


def initial_weights(inputs: int, rng: np.random.Generator) -> Floats:
    """He's initialisation, with a small last layer so that the first policy is near uniform."""
    scales = (np.sqrt(2 / inputs), 0, np.sqrt(2 / HIDDEN[inputs]), 0, 0.01, 0)
    layers = zip(scales, layer_shapes(inputs), strict=True)
    return np.concatenate([rng.normal(0, scale, a * b) for scale, (a, b) in layers], dtype="f4")


def outputs(weights: Floats, agent: Ints, inputs: Floats, is_open: Bools) -> Floats:
    """(rows, ports): each row's agent's network on each open port's inputs, and -inf elsewhere."""
    order = agent.argsort()
    return outputs_in_order(weights, agent.astype(np.int64), order, inputs, is_open)


@njit(cache=True)
def outputs_in_order(
    weights: Floats, agent: Ints, order: Ints, inputs: Floats, is_open: Bools
) -> Floats:
    """Skips the units that ReLU has silenced, and adds up the others four at a time.

    Every sum has a fixed order, so the scores are the same on every processor. A network with
    fewer inputs than it is given reads the first of them.
    """
    result = np.full(is_open.shape, -np.inf, np.float32)
    units = WIDE if weights.shape[1] > WIDE * WIDE else NARROW
    width = np.uint64((weights.shape[1] - 1) // units - units - 3)
    size, zero = np.uint64(units), np.float32(0)
    bias1 = width * size
    layer2 = bias1 + size
    bias2 = layer2 + size * size
    layer3 = bias2 + size
    first, second = np.empty(units, np.float32), np.empty(units, np.float32)
    value, offset = np.zeros(units + 4, np.float32), np.zeros(units + 4, np.uint64)
    for row in order:
        w = weights[agent[row]]
        for port in range(is_open.shape[1]):
            if not is_open[row, port]:
                continue
            for j in range(size):
                first[j], second[j] = w[bias1 + j], w[bias2 + j]
            for i in range(width):
                x = inputs[row, port, i]
                for j in range(size):
                    first[j] += x * w[i * size + j]
            active = 0
            for j in range(size):
                value[active], offset[active] = first[j], layer2 + j * size
                active += first[j] > 0
            for k in range(active, active + 4):
                value[k] = 0
            for k in range(0, active, 4):
                a, b, c, d = value[k], value[k + 1], value[k + 2], value[k + 3]
                p, q, r, s = offset[k], offset[k + 1], offset[k + 2], offset[k + 3]
                for j in range(size):
                    second[j] += a * w[p + j] + b * w[q + j] + c * w[r + j] + d * w[s + j]
            for j in range(size):
                second[j] = max(second[j], zero) * w[layer3 + j]
            total = w[layer3 + size]
            for j in range(0, units, 4):
                total += (second[j] + second[j + 1]) + (second[j + 2] + second[j + 3])
            result[row, port] = total
    return result


def save_arrays(path: Path, **arrays: np.ndarray) -> None:
    """Write an .npz file whole or not at all."""
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, format=FORMAT, **arrays)


def load_arrays(path: Path, *names: str) -> list[np.ndarray]:
    fix = "make it again with `skyslice train fl-a2c`"
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            version, *arrays = (stored[name] for name in ("format", *names))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}; {fix}") from None
    except (KeyError, ValueError, zipfile.BadZipFile):
        raise InputError(f"{path}: damaged, or not this kind of fl-a2c file; {fix}") from None
    if version.tolist() not in range(1, FORMAT + 1):
        raise InputError(
            f"{path}: has format {version}, and this version reads 1 to {FORMAT}; {fix}"
        )
    return arrays


def load_actor(path: Path | None = None) -> Floats:
    """One actor for all satellites, as a single row."""
    path = path or SHIPPED
    (actor,) = load_arrays(path, "actor")
    local, priced = (
        sum(a * b for a, b in layer_shapes(inputs)) for inputs in (LOCAL_FEATURES, FEATURES)
    )
    fits = actor.shape in ((1, local), (1, priced)) and actor.dtype == np.float32
    if not (fits and np.isfinite(actor).all()):
        raise InputError(
            f"{path}: the actor must be one row of {local} or {priced} finite float32 weights"
        )
    return actor


def save_actor(path: Path, actor: Floats, about: provenance.Provenance) -> None:
    save_arrays(path, actor=actor, **{provenance.KEY: np.array(provenance.provenance_text(about))})
