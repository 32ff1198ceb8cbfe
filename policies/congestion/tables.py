"""QLCC's controls by name or file: the learned one, the hand-written rival, and a user's own."""

import itertools
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from policies import provenance
from policies.congestion import REGISTRY
from policies.congestion.control import Control
from policies.congestion.layout import EDGES, GAINS, SHAPE
from policies.registry import Policy
from skyslice.arrays import Ints
from skyslice.errors import InputError, blaming
from skyslice.files.writing import replacing

SHIPPED = Path(__file__).with_name("qlcc.npz")
TUNED_THRESHOLD = Path(__file__).with_name("threshold.npz")
#: The arrays of each format. The first had a table alone, and so has the hand-set constants.
_ARRAYS = {1: ("table",), 2: ("table", "constants", "weights")}

#: For each feature in `layout.EDGES`, the lower edge of the bin that it is in.
State = Mapping[str, int]


@dataclass(frozen=True)
class Threshold:
    """A table by hand: aim at a small queue, and push harder the further the queue is below it."""

    target: float = 45
    per_loss: float = 1
    per_jitter: float = 0.5
    push: float = 1.5
    #: How much the gain falls for queue beyond the target.
    pull: float = 0

    def action(self, state: State) -> int:
        return int(np.abs(np.array(GAINS) - self.gain(state)).argmin())

    def gain(self, state: Mapping[str, Any]) -> Any:
        """For one state, or for arrays of them."""
        target = self.target + self.per_loss * state["loss"] + self.per_jitter * state["jitter"]
        short = target - state["queue"]
        return 1000 + target + np.where(short > 0, self.push, self.pull) * short


class Learned:
    """What `skyslice train qlcc` wrote."""

    def __init__(self, weights: Path | None = None) -> None:
        self.control = read_control(weights or SHIPPED)

    def action(self, state: State) -> int:
        bins = tuple((0, *EDGES[name]).index(state[name]) for name in EDGES)
        return int(self.control.table[bins])


def tuned_threshold() -> Learned:
    """`Threshold`, with the numbers and constants that `skyslice train qlcc --rival` found."""
    return Learned(TUNED_THRESHOLD)


def load_control(policy: Policy) -> Control:
    """From a `.npz` file, or from any policy in the registry."""
    if not isinstance(policy, str):
        return _control_of(REGISTRY.create(policy), policy.name)
    return read_control(Path(policy)) if policy.endswith(".npz") else _named(policy)


@cache
def _named(name: str) -> Control:
    return _control_of(REGISTRY.create(name), name)


def _control_of(policy: Any, name: str) -> Control:
    if type(policy) is Learned:
        return policy.control
    with blaming(f"congestion {name!r}"):
        return Control(tabulate(policy))


def tabulate(policy: Any) -> Ints:
    """A policy's action in every state."""
    actions = []
    for corner in itertools.product(*((0, *edges) for edges in EDGES.values())):
        state = dict(zip(EDGES, corner, strict=True))
        if (action := policy.action(state)) not in range(len(GAINS)):
            raise InputError(
                f"chose {action!r} in {state}; "
                f"an action is a whole number from 0 to {len(GAINS) - 1}"
            )
        actions.append(action)
    return np.array(actions, np.int64).reshape(SHAPE)


def _layout(version: int) -> str:
    """A table means nothing under other edges or gains, so its file records them."""
    return json.dumps({"version": version, "edges": EDGES, "gains": GAINS})


def read_control(path: Path) -> Control:
    again = "make one with `skyslice train qlcc`"
    formats = {_layout(version): names for version, names in _ARRAYS.items()}
    try:
        with np.load(path) as stored:
            arrays = [stored[name] for name in formats.get(str(stored["layout"]), ())]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {again}") from None
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
        raise InputError(f"{path} is not a QLCC table; {again}") from None
    if not arrays:
        raise InputError(f"{path} is for other states or actions than this version's; {again}")
    with blaming(str(path)):
        return Control(*arrays)


def write_control(path: Path, control: Control, about: provenance.Provenance) -> None:
    version = max(_ARRAYS)
    arrays = {name: getattr(control, name).astype(np.int16) for name in _ARRAYS[version]}
    arrays |= {"layout": _layout(version), provenance.KEY: provenance.provenance_text(about)}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)
