"""All that a QLCC sender is given: its table, its constants, and its signals' weights."""

from dataclasses import dataclass, field

import numpy as np

from policies.congestion.layout import (
    CONSTANTS,
    EDGES,
    GAINS,
    PATHS,
    POLICY,
    SHAPE,
    SIGNALS,
)
from skyslice.arrays import Ints
from skyslice.errors import InputError

#: Each is (paths, constants).
HAND_SET = np.array([each.hand_set for each in CONSTANTS.values()]).T
LEAST = np.tile([each.least for each in CONSTANTS.values()], (len(PATHS), 1))
MOST = np.tile([each.most for each in CONSTANTS.values()], (len(PATHS), 1))
#: On the gain, and on the pacing.
WEIGHTS_SHAPE = (2, len(PATHS), len(SIGNALS))
MOST_WEIGHT = 5000


@dataclass(frozen=True, eq=False)
class Control:
    #: The action for each state.
    table: Ints
    constants: Ints = field(default_factory=HAND_SET.copy)
    weights: Ints = field(default_factory=lambda: np.zeros(WEIGHTS_SHAPE, np.int64))

    def __post_init__(self) -> None:
        for name, shape, least, most in (
            ("table", SHAPE, 0, len(GAINS) - 1),
            ("constants", HAND_SET.shape, LEAST, MOST),
            ("weights", WEIGHTS_SHAPE, -MOST_WEIGHT, MOST_WEIGHT),
        ):
            values = getattr(self, name)
            is_whole = values.shape == shape and values.dtype.kind in "iu"
            if not (is_whole and ((least <= values) & (values <= most)).all()):
                raise InputError(
                    f"QLCC's {name} must be whole numbers of shape {shape}, from "
                    f"{np.min(least)} to {np.max(most)} and within the limits of layout.py"
                )

    def record(self) -> np.ndarray:
        """One POLICY, with the edges and gains that give the table its meaning."""
        record = np.zeros(1, POLICY)
        record["gains"], record["bins"], record["table"] = GAINS, SHAPE, self.table.ravel()
        record["constants"] = self.constants.ravel()
        record["gain_weights"], record["pacing_weights"] = self.weights.reshape(2, -1)
        for row, edges in zip(record["edges"].reshape(len(SHAPE), -1), EDGES.values(), strict=True):
            row[:] = np.iinfo(np.int64).max
            row[: len(edges)] = edges
        return record
