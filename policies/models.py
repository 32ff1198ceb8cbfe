"""Stable-Baselines3 models as policies: from their files, or from the caller's own script."""

import pkgutil
import warnings
import zipfile
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from skyslice.errors import InputError


@runtime_checkable
class Model(Protocol):
    """An algorithm of Stable-Baselines3, its policy, or anything else that looks like this."""

    observation_space: Any
    action_space: Any

    def predict(self, observation: Any, *, deterministic: bool) -> tuple[Any, Any]:
        """The action, and whatever else."""


def as_factory(policy: Any, wrapper: str) -> Any:
    """For a model, a factory that gives it to the class at `wrapper`. Anything else as it is."""
    if isinstance(policy, type) or not isinstance(policy, Model):
        return policy
    # The algorithm also holds its environment and its buffers, which need not travel to a run.
    factory = partial(pkgutil.resolve_name(wrapper), model=getattr(policy, "policy", policy))
    factory.__name__ = type(policy).__name__  # type: ignore[attr-defined]
    return factory


def given_model(weights: Path | None, model: Model | None) -> Model:
    """The model, or else the one in the file."""
    if model is None:
        if weights is None:
            raise InputError(
                'sb3 needs a model; under [policies.sb3], set weights = "model.zip", '
                "the file that the model's save method wrote"
            )
        model = _load(Path(weights), Path(weights).stat().st_mtime_ns)
    if hasattr(model, "lstm_actor"):
        raise InputError("a recurrent model would lose its memory in a run; train one without")
    return model


@lru_cache(8)
def _load(path: Path, _changed_ns: int) -> Model:
    """The policy alone, whichever algorithm saved it. Every pool or slice shares the one."""
    from stable_baselines3.common.save_util import load_from_zip_file

    fault = f"{path}: not a model that Stable-Baselines3 saved"
    if not zipfile.is_zipfile(path):
        raise InputError(fault)
    try:
        with warnings.catch_warnings(action="ignore"):  # About the schedules, which are not used.
            saved, parameters, _ = load_from_zip_file(path, device="cpu")
        assert saved is not None
        settings = saved["policy_kwargs"] | ({"use_sde": True} if saved["use_sde"] else {})
        spaces = saved["observation_space"], saved["action_space"]
        policy = saved["policy_class"](*spaces, lambda _: 0.0, **settings)
        policy.load_state_dict(parameters["policy"])
    except Exception as error:  # The file holds pickles, which may raise anything.
        raise InputError(f"{fault} ({type(error).__name__}: {error})") from None
    return policy
