"""A source policy for TACA on disk: our guide, or the paper's array for each chain by its name."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from policies import provenance
from policies.chaining.chain import Chain
from skyslice.arrays import Floats
from skyslice.errors import InputError
from skyslice.files.writing import replacing

SHIPPED = Path(__file__).with_name("taca.safetensors")
#: The first has no guide and no provenance. The last is the one that is written.
FORMATS = ("skyslice taca 1", "skyslice taca 2")
#: An action scores this many hosts for a chain: those of least detour, in that order. Weights
#: thus name no satellite, and still mean something once the satellites have moved.
SLOTS = 8
#: Each entry of an action sees 1, its chain's arrivals and its stage's backlog.
FEATURES = 3
#: What the guide weighs, for one function on one host.
GUIDE_FEATURES = (
    "the chain's propagation through the host",
    "the delay that it adds to the host's CPU",
    "the delay that it adds to links",
    "the migration charge",
    "how full it leaves the CPU",
    "how much the other chains want the host",
    "how much of the way it uses up, if functions follow",
    "what those functions need, over the free CPU on the rest of the way",
    "whether the function before it is there too",
)


class Source(NamedTuple):
    """It has the one or the other."""

    guide: Floats | None
    by_chain: Mapping[str, Floats]


def entries(chain: Chain) -> int:
    """A chain's part of an action: scores for it and its functions, and claims for its stages."""
    return (len(chain.cycles) + 1) * (SLOTS + 2)


def save_weights(path: Path, source: Source, about: provenance.Provenance) -> None:
    arrays = {f"chain.{name}": array for name, array in source.by_chain.items()}
    arrays |= {} if source.guide is None else {"guide": source.guide}
    metadata = {"format": FORMATS[-1], provenance.KEY: provenance.provenance_text(about)}
    with replacing(path) as draft:
        draft.write_bytes(save(arrays, metadata))


def load_weights(path: Path, chains: Iterable[Chain]) -> Source:
    fix = "make it with `skyslice train taca`"
    try:
        with safe_open(path, "numpy") as file:
            if (file.metadata() or {}).get("format") not in FORMATS:
                raise InputError(f"{path}: its format is not {FORMATS[-1]!r}; {fix}")
            keys = file.keys()
            arrays = {key: file.get_tensor(key) for key in keys}
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: cannot be read as safetensors ({error}); {fix}") from None
    if (guide := arrays.get("guide")) is not None:
        if guide.shape != (len(GUIDE_FEATURES),) or not np.isfinite(guide).all():
            raise InputError(f"{path}: its guide is not {len(GUIDE_FEATURES)} numbers; {fix}")
        return Source(guide.astype(float), {})
    weights = {key.removeprefix("chain."): array for key, array in arrays.items()}
    for chain in chains:
        array = weights.get(chain.name, np.empty(0))
        if array.shape != (entries(chain), FEATURES) or not np.isfinite(array).all():
            raise InputError(
                f"{path}: no weights for a chain {chain.name!r} with {len(chain.cycles)} "
                f"functions; {fix} from a scenario with the same chains"
            )
    return Source(None, weights)
