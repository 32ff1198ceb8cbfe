"""Finds a surface policy by name, and holds its answers to the laws of the hardware."""

from copy import deepcopy
from typing import Any

import numpy as np

from policies.registry import Policy, Registry
from policies.starris.problem import Answer, Channels, Rules
from policies.starris.weights import load_weights
from skyslice.errors import InputError
from skyslice.scenario.cells import SurfaceSettings

REGISTRY = Registry(
    kind="surface",
    builtin={
        "optimiser": "policies.starris.optimiser:Optimiser",
        "ppo": "policies.starris.ppo:Ppo",
        "random": "policies.starris.baselines:RandomPhases",
        "reflect-only": "policies.starris.optimiser:ReflectOnly",
        "off": "policies.starris.baselines:Off",
    },
    methods={"configure": ("channels", "rules")},
)
#: Room for a policy that works in single precision.
TOLERANCE = 1e-5


def check_policy(settings: SurfaceSettings, policy: Policy | None = None) -> None:
    """Refuse an unknown policy or unusable weights, without importing the policy."""
    REGISTRY.locate(policy or settings.policy)
    if settings.policy == "ppo":
        load_weights(settings.weights)
    elif settings.weights and settings.policy in REGISTRY.builtin:
        raise InputError(
            f"surface {settings.policy!r} takes no weights; drop them, or choose 'ppo'"
        )


class Surface:
    """The policy that the settings name, with every answer checked."""

    def __init__(self, settings: SurfaceSettings, seed: int, policy: Policy | None = None) -> None:
        """`policy` is what a scenario makes of the name in the settings."""
        check_policy(settings, policy)
        self._name = settings.policy
        self._policy = REGISTRY.create(
            policy or settings.policy, seed=seed, weights=settings.weights
        )

    def configure(self, channels: Channels, rules: Rules) -> Answer:
        # Copies, so that a policy which scales them in place is still scored on the originals.
        answer = self._policy.configure(deepcopy(channels), deepcopy(rules))
        try:
            return check_answer(answer, channels, rules)
        except InputError as error:
            raise InputError(f"surface {self._name!r}: {error}") from None


def check_numbers(name: str, value: Any, shape: tuple[int, ...], meaning: str, kind: type) -> Any:
    """`value` as a finite array of this shape, and of `kind`: float or complex."""
    try:
        array: Any = np.asarray(value).astype(kind, order="C", casting="same_kind")
    except (TypeError, ValueError):
        wanted = "real numbers" if kind is float else "numbers"
        raise InputError(f"{name} must be an array of {wanted}") from None
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}; it must be {shape}: {meaning}")
    if not (finite := np.isfinite(array)).all():
        place = np.argwhere(~finite)[0].tolist() or ""
        raise InputError(f"{name}{place} is NaN or infinite; every value must be finite")
    return array


def check_answer(answer: Any, channels: Channels, rules: Rules) -> Answer:
    """The answer with its lists made arrays, or an error that says which law it breaks."""
    if not isinstance(answer, Answer):
        raise InputError(
            f"it returned {type(answer).__name__}; "
            "return policies.starris.Answer(transmit, reflect, powers)"
        )
    users, elements = channels.onward.shape
    transmit = check_numbers("transmit", answer.transmit, (elements,), "one an element", complex)
    reflect = check_numbers("reflect", answer.reflect, (elements,), "one an element", complex)
    powers = check_numbers("powers", answer.powers, (users,), "one a user", float)
    if powers.min() < 0:
        raise InputError(f"powers[{powers.argmin()}] is negative")
    if powers.sum() > 1 + TOLERANCE:
        raise InputError(
            f"powers add up to {powers.sum():.6g}; they are shares of the power budget, "
            "and may add up to 1 at most"
        )
    time = answer.transmit_time
    if (time is None) == (rules.mode == "time-switching"):
        raise InputError("give transmit_time under time switching, and under no other mode")
    if time is not None:
        time = float(check_numbers("transmit_time", time, (), "one number", float))
        if not 0 <= time <= 1:
            raise InputError(f"transmit_time is {time:g}; it must lie between 0 and 1")
    _check_elements(np.stack([transmit, reflect]), rules)
    return Answer(transmit, reflect, powers, time, answer.bound, answer.unmet)


def _check_elements(both: Any, rules: Rules) -> None:
    size = abs(both)
    timed = rules.mode == "time-switching"
    energy = size.max(axis=0) ** 2 if timed else (size**2).sum(axis=0)
    excess = {"sends out more energy than it receives": energy - 1}
    if rules.mode == "mode-switching":
        excess["both transmits and reflects, which mode switching forbids"] = size.min(axis=0)
    if rules.coupled_phases and not timed:
        excess["has coupled phases that are not 90° apart"] = abs((both[0] * both[1].conj()).real)
    if rules.phase_bits:
        steps = np.angle(both) * 2**rules.phase_bits / (2 * np.pi)
        off_grid = size * abs(steps - steps.round()) / 2**rules.phase_bits
        excess[f"has a phase that {rules.phase_bits} bits cannot set"] = off_grid.max(axis=0)
    for fault, amount in excess.items():
        if amount.max() > TOLERANCE:
            element = amount.argmax()
            transmit, reflect = both[:, element]
            raise InputError(
                f"element {element} {fault} (transmit {transmit:.4g}, reflect {reflect:.4g})"
            )
