"""QLCC's tables: the learned one, the hand-written control, a user's own, and their files."""

import itertools
import json
import zipfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from policies.congestion import REGISTRY
from policies.congestion.layout import EDGES, GAINS, SHAPE
from skyslice.arrays import Ints
from skyslice.errors import InputError
from skyslice.files.writing import replacing

SHIPPED = Path(__file__).with_name("qlcc.npz")
FORMAT_VERSION = 1
#: A table means nothing under other edges or gains, so its file records them.
LAYOUT = json.dumps({"version": FORMAT_VERSION, "edges": EDGES, "gains": GAINS})

#: For each feature in `layout.EDGES`, the lower edge of the bin that it is in.
State = Mapping[str, int]


class Threshold:
    """The control: aim at a small queue. Its numbers were chosen on the training links."""

    def action(self, state: State) -> int:
        target = 45 + state["loss"] + state["jitter"] / 2
        wanted = 1000 + target + 1.5 * max(target - state["queue"], 0)
        return int(np.abs(np.array(GAINS) - wanted).argmin())


class Learned:
    """The table that `skyslice train qlcc` wrote."""

    def __init__(self) -> None:
        self.table = read_table(SHIPPED)

    def action(self, state: State) -> int:
        return int(self.table[tuple((0, *EDGES[name]).index(state[name]) for name in EDGES)])


def load_table(name: str) -> Ints:
    """The action for each state, from a `.npz` file or from any policy in the registry."""
    return read_table(Path(name)) if name.endswith(".npz") else _tabulate(name).copy()


@cache
def _tabulate(name: str) -> Ints:
    policy = REGISTRY.create(name)
    actions = []
    for corner in itertools.product(*((0, *edges) for edges in EDGES.values())):
        state = dict(zip(EDGES, corner, strict=True))
        if (action := policy.action(state)) not in range(len(GAINS)):
            raise InputError(
                f"congestion {name!r} chose {action!r} in {state}; "
                f"an action is a whole number from 0 to {len(GAINS) - 1}"
            )
        actions.append(action)
    return np.array(actions, np.int64).reshape(SHAPE)


def read_table(path: Path) -> Ints:
    again = "make one with `skyslice train qlcc`"
    try:
        with np.load(path) as stored:
            layout, table = str(stored["layout"]), stored["table"]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {again}") from None
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
        raise InputError(f"{path} is not a QLCC table; {again}") from None
    if layout != LAYOUT or table.shape != SHAPE or not np.isin(table, range(len(GAINS))).all():
        raise InputError(f"{path} is for other states or actions than this version's; {again}")
    return table.astype(np.int64)


def write_table(path: Path, table: Ints) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, layout=LAYOUT, table=table.reshape(SHAPE).astype(np.int8))
