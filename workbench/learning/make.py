"""What `gymnasium.make`, `gymnasium.make_vec` and `skyslice.vec_env` call."""

import pkgutil
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium
from gymnasium.vector import SyncVectorEnv, VectorEnv

from skyslice.errors import InputError, suggest

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

    from skyslice.scenario.loader import ScenarioSource


class _Classes(NamedTuple):
    #: The environment without a scenario, and the `Seats` with one.
    paper: str
    seats: str


_SLICING, _ROUTING = "skyslice/Slicing-v0", "skyslice/Routing-v0"
_CLASSES = {
    _SLICING: _Classes(
        "policies.slicing.paper_env:PaperEnv", "workbench.learning.slicing:SlicingSeats"
    ),
    _ROUTING: _Classes(
        "policies.routing.packets.environment:RoutingEnv", "workbench.learning.routing:RoutingSeats"
    ),
}


def _env(name: str, scenario: "ScenarioSource | None" = None, **settings: Any) -> gymnasium.Env:
    if scenario is None:
        return pkgutil.resolve_name(_CLASSES[name].paper)(**settings)
    from workbench.learning.envs import TwinEnv

    return TwinEnv(pkgutil.resolve_name(_CLASSES[name].seats)(scenario, **settings))


def _vector_env(
    name: str, num_envs: int, scenario: "ScenarioSource | None" = None, **settings: Any
) -> VectorEnv:
    if scenario is None:
        return SyncVectorEnv([partial(gymnasium.make, name, **settings)] * num_envs)
    from workbench.learning.envs import TwinVectorEnv

    return TwinVectorEnv(pkgutil.resolve_name(_CLASSES[name].seats)(scenario, **settings), num_envs)


slicing_env, slicing_vector_env = partial(_env, _SLICING), partial(_vector_env, _SLICING)
routing_env, routing_vector_env = partial(_env, _ROUTING), partial(_vector_env, _ROUTING)


def stable_baselines_env(
    name: str, scenario: "ScenarioSource", num_envs: int | None = None, **settings: Any
) -> "VecEnv":
    if name not in _CLASSES:
        raise InputError(f"no environment {name!r} takes a scenario; {suggest(name, _CLASSES)}")
    from stable_baselines3.common.vec_env import VecMonitor

    from workbench.learning.stable_baselines import TwinVecEnv

    seats = pkgutil.resolve_name(_CLASSES[name].seats)(scenario, **settings)
    return VecMonitor(TwinVecEnv(seats, seats.worthwhile if num_envs is None else num_envs))
