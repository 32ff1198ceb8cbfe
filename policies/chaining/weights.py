"""A TACA policy on disk: one array for each chain, under its slice's name."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from policies.chaining.chain import Chain
from skyslice.arrays import Floats
from skyslice.errors import InputError
from skyslice.files.writing import replacing

FORMAT = "skyslice taca 1"
#: An action scores this many hosts for a chain: those of least detour, in that order. Weights
#: thus name no satellite, and still mean something once the satellites have moved.
SLOTS = 8
#: Each entry of an action sees 1, its chain's arrivals and its stage's backlog.
FEATURES = 3


def entries(chain: Chain) -> int:
    """A chain's part of an action: scores for it and its functions, and claims for its stages."""
    return (len(chain.cycles) + 1) * (SLOTS + 2)


def save_weights(path: Path, weights: Mapping[str, Floats]) -> None:
    arrays = {f"chain.{name}": array for name, array in weights.items()}
    with replacing(path) as draft:
        draft.write_bytes(save(arrays, {"format": FORMAT}))


def load_weights(path: Path, chains: Iterable[Chain]) -> dict[str, Floats]:
    fix = "make it with `skyslice train taca` from a scenario with the same chains"
    try:
        with safe_open(path, "numpy") as file:
            if (file.metadata() or {}).get("format") != FORMAT:
                raise InputError(f"{path}: its format is not {FORMAT!r}; {fix}")
            keys = file.keys()
            weights = {key.removeprefix("chain."): file.get_tensor(key) for key in keys}
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: cannot be read as safetensors ({error}); {fix}") from None
    for chain in chains:
        array = weights.get(chain.name, np.empty(0))
        if array.shape != (entries(chain), FEATURES) or not np.isfinite(array).all():
            wanted = f"{chain.name!r} with {len(chain.cycles)} functions"
            raise InputError(f"{path}: no weights for a chain {wanted}; {fix}")
    return weights
