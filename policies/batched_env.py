"""The part of Stable-Baselines3's `VecEnv` that is the same for any one object that is many."""

from typing import Any

from stable_baselines3.common.vec_env import VecEnv

from skyslice.arrays import Floats


class BatchedEnv(VecEnv):
    """A subclass writes `reset`, and `step_wait`, which finds the actions in `_actions`."""

    render_mode = None

    def step_async(self, actions: Floats) -> None:
        self._actions = actions

    def close(self) -> None:
        """There is nothing to release."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
