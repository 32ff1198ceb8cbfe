"""Q-learning of QLCC's table, from the rewards of single rounds."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from policies.congestion.control import Control
from policies.congestion.layout import GAINS, SHAPE
from policies.congestion.links import Episode
from skyslice.arrays import Floats, Ints

ACTIONS = len(GAINS)
DISCOUNT = 0.95
EXPLORE = 0.5
#: The weight left to a generation's experience after each later one.
MEMORY = 0.8
#: How many tries' worth of weight a state gives to what its neighbours learned.
PRIOR_TRIES = 1000


class QLearner:
    """Explores around its table, and then takes the best action known in each state."""

    def __init__(self) -> None:
        self.table: Ints = np.full(SHAPE, ACTIONS // 2)
        self.tries, self._totals = np.zeros((2, *SHAPE, ACTIONS))

    def learn(self, episodes: Sequence[Episode]) -> None:
        logs = []
        for episode in episodes:
            log = episode.simulation(Control(self.table), EXPLORE).run().decisions
            logs += [log[log["flow"] == flow] for flow in np.unique(log["flow"])]
        tries, totals = advantages(logs, DISCOUNT)
        self.tries = MEMORY * self.tries + tries
        self._totals = MEMORY * self._totals + totals
        self.table = q_values(self.tries, self._totals).argmax(axis=-1)


def advantages(logs: Sequence[np.ndarray], discount: float) -> tuple[Floats, Floats]:
    """For each state and action: its tries, and the sum of their returns above the state's mean.

    Returns are whole discounted sums, as in Q(λ) with λ = 1. One state covers both an idle link
    and a full one, so one-step targets lose sight of what an action did, and starve jittery links.
    """
    tail = round(2 / (1 - discount))
    parts = []
    for log in logs:
        reward = log["reward"]
        returns = lfilter([1], [1, -discount], reward[::-1])[::-1][1:]
        # How well things were going already is not the action's doing, and is only noise.
        recent = [lfilter([1 - kept], [1, -kept], reward)[:-1] for kept in (0, 0.7, 0.97)]
        columns = log["state"][:-1], log["action"][:-1], returns, np.ones(len(returns)), *recent
        parts.append(np.array(columns)[:, 1:-tail])
    steps = np.concatenate(parts, axis=1)
    (state, action), returns, past = steps[:2].astype(int), steps[2], steps[3:]
    returns -= np.linalg.lstsq(past @ past.T, past @ returns)[0] @ past
    # No single disaster may outweigh a thousand ordinary rounds.
    returns = returns.clip(*np.quantile(returns, [0.002, 0.998]))
    returns -= (np.bincount(state, returns) / np.bincount(state).clip(1))[state]
    pair, shape = state * ACTIONS + action, (*SHAPE, ACTIONS)
    tries, totals = (np.bincount(pair, each, np.prod(shape)) for each in (None, returns))
    return tries.reshape(shape).astype(float), totals.reshape(shape).astype(float)


def q_values(tries: Floats, totals: Floats) -> Floats:
    """Mean advantages. Where tries are few they lean on nearby states, and then on distant ones."""
    values = np.zeros_like(totals)
    for width in (3.0, 0.7, 0.0):
        widths = [width] * len(SHAPE) + [0.8]
        near_tries, near_totals = (gaussian_filter(each, widths) for each in (tries, totals))
        values = (near_totals + PRIOR_TRIES * values) / (near_tries + PRIOR_TRIES)
    return values
