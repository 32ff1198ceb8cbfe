"""What surrounds every allocation policy: checked input, floors, ceilings and priorities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from policies.registry import Policy, Registry
from policies.slicing import checks
from policies.slicing.checks import State
from policies.slicing.pool import priority_tiers, share
from skyslice.arrays import Ints
from skyslice.errors import InputError
from skyslice.scenario.policies import ChosenPolicy

REGISTRY = Registry(
    "allocator",
    {
        "mbrl": "policies.slicing.mbrl:Mbrl",
        "forecast": "policies.slicing.forecast.policy:Forecast",
        "static": "policies.slicing.baselines:Static",
        "headroom": "policies.slicing.baselines:Headroom",
        "quantile": "policies.slicing.quantile:Quantile",
        "sb3": "policies.slicing.agent:ModelAllocator",
    },
    {"allocate": ("requested", "context"), "learn": ("violated", "peak")},
)
MAX_SLICES = 10_000
MAX_BUDGET = 10**9


class Allocator:
    """A policy, and the pool that it splits. Refused input changes nothing.

    A policy needs `allocate(requested, context)` and `learn(violated, peak)`. It may also have:

    - `granted(blocks)`, to be told the blocks that were really returned;
    - `overbooks = True`, to wish for more than the budget and leave the cutting to the pool;
    - `economise(slices, floors, wishes, room)`, to lower its wishes before they are cut;
    - `state()` and `restore(state)`, to be saved.
    """

    def __init__(self, name: str, policy: Any, budget: int, priority: Ints) -> None:
        self.name = name
        self.policy = policy
        self.budget = budget
        self.slices = len(priority)
        self._tiers = priority_tiers(priority)
        self._no_floor = np.zeros(self.slices, np.int64)
        self._answer = f"the answer of allocator {name!r}"
        self._context_width = 0
        self._awaits_outcome = False

    def allocate(
        self,
        requested: ArrayLike | None,
        context: ArrayLike | None = None,
        *,
        floor: ArrayLike | None = None,
        ceiling: ArrayLike | None = None,
    ) -> Ints:
        """Each slice's blocks for the coming window; they sum to at most the budget.

        `floor` and `ceiling` are this window's guaranteed and maximum blocks. Fractions round up,
        a ceiling may be infinite, and a ceiling below its floor wins.
        """
        if requested is not None:
            requested = checks.per_slice("requested", requested, self.slices)
        if context is not None:
            context = checks.features(context, self.slices, self._context_width)
        least = self._no_floor if floor is None else self._limit("floor", floor, checks.LARGEST)
        most = None if ceiling is None else self._limit("ceiling", ceiling, np.inf)

        self._awaits_outcome = False
        blocks = self._wishes(self.policy.allocate(requested, context))
        if floor is not None:
            blocks = np.maximum(blocks, least)
        if most is not None:
            blocks, least = np.minimum(blocks, most), np.minimum(least, most)
        if sum(blocks.tolist()) > self.budget:
            economise = getattr(self.policy, "economise", None)
            blocks = share(blocks, least, self._tiers, self.budget, economise)
        if granted := getattr(self.policy, "granted", None):
            granted(blocks.copy())
        if context is not None:
            self._context_width = context.shape[1]
        self._awaits_outcome = True
        return blocks

    def learn(self, violated: ArrayLike, peak: ArrayLike | None = None) -> None:
        """The outcome of the blocks just returned. A window with no outcome needs no call."""
        violated = checks.labels(violated, self.slices)
        if peak is not None:
            peak = checks.per_slice("peak", peak, self.slices)
        if not self._awaits_outcome:
            raise InputError("learn has no window to learn about; call allocate before each learn")
        self._awaits_outcome = False
        self.policy.learn(violated, peak)

    def state(self) -> State:
        """A copy of all that has been learned."""
        learned = self.policy.state() if hasattr(self.policy, "state") else {}
        return {
            "name": np.array(self.name),
            "pool": np.array([self.slices, self.budget]),
            "window": np.array([self._context_width, self._awaits_outcome]),
            **{f"policy.{key}": np.array(value) for key, value in learned.items()},
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from the `state()` of an allocator of the same name, slices and budget."""
        pair = np.zeros(2, np.int64)
        own = checks.matching(state, {"pool": pair, "window": pair})
        name, (slices, budget) = str(state.get("name")), own["pool"]
        if (name, slices, budget) != (self.name, self.slices, self.budget):
            raise InputError(
                f"the state is of {name!r} with {slices} slices and {budget} blocks, "
                f"not {self.name!r} with {self.slices} and {self.budget}"
            )
        if hasattr(self.policy, "restore"):
            keys = [key for key in state if key.startswith("policy.")]
            self.policy.restore({key.removeprefix("policy."): np.array(state[key]) for key in keys})
        self._context_width, self._awaits_outcome = int(own["window"][0]), bool(own["window"][1])

    def _limit(self, name: str, values: ArrayLike, most: float) -> Ints:
        return self._whole(checks.per_slice(name, values, self.slices, most=most))

    def _wishes(self, answer: Any) -> Ints:
        wishes = checks.per_slice(self._answer, answer, self.slices)
        if not getattr(self.policy, "overbooks", False) and wishes.sum() > self.budget + 1e-6:
            raise InputError(
                f"{self._answer} sums to {wishes.sum():g} blocks, over the budget of {self.budget}"
            )
        return self._whole(wishes)

    def _whole(self, blocks: np.ndarray) -> Ints:
        return np.ceil(np.minimum(blocks, float(self.budget))).astype(np.int64)


def make_allocator(
    name: Policy,
    *,
    slices: int,
    budget: int,
    delta: ArrayLike = 0.01,
    seed: int = 0,
    priority: ArrayLike | None = None,
    loss: ArrayLike | None = None,
    **settings: Any,
) -> Allocator:
    """An allocator by name or `module:Class`.

    `delta` is the share of windows in which a slice may be violated: one number, or one a slice.
    `loss`, given likewise, is the share of its demand that a slice may lose; 1 is no objective.
    A higher `priority` is served first. The policy's constructor is given those that it names of
    `slices`, `budget`, `delta` (an array), `seed`, `priority`, `loss` (an array or None) and the
    further `settings`.
    """
    slices = checks.count("slices", slices, MAX_SLICES)
    budget = checks.count("budget", budget, MAX_BUDGET)
    deltas = checks.one_or_per_slice("delta", delta, slices, 1e-9, 1 - 1e-9)
    losses = None if loss is None else checks.one_or_per_slice("loss", loss, slices, 0.0, 1.0)
    given = np.zeros(slices) if priority is None else priority
    ranks = checks.per_slice("priority", given, slices, -checks.LARGEST)
    if (ranks % 1).any():
        raise InputError(f"priority must be a whole number for each slice, not {ranks}")
    order = ranks.astype(np.int64)
    policy = REGISTRY.create(
        name,
        slices=slices,
        budget=budget,
        delta=deltas,
        seed=seed,
        priority=order,
        loss=losses,
        **settings,
    )
    return Allocator(ChosenPolicy.of(name).name, policy, budget, order)
