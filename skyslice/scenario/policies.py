"""The `[policies.NAME]` tables: settings for a policy's constructor, and other names for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_serializer

from skyslice.scenario.section import InputFile, Name, PlacedPath

#: A policy's class, or a function that returns a policy.
Factory = Callable[..., Any]


class PolicySettings(BaseModel):
    """Every key but `use` and `pickled` is an argument for the policy's constructor."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, defer_build=True)
    __pydantic_extra__: dict[str, JsonValue] = Field(init=False)

    #: The policy that this table's name stands for. By default, the one with that name.
    use: Name | Factory | None = None
    #: Where a live run saved a class from the caller's own script, for its other processes.
    pickled: PlacedPath | None = None
    weights: InputFile | None = None

    @field_serializer("use", when_used="json")
    def _as_text(self, use: str | Factory | None) -> str | None:
        return origin_of(use) if callable(use) else use


@dataclass(frozen=True)
class ChosenPolicy:
    """What one of a scenario's policy names comes to."""

    name: str
    #: A built-in or installed name, `module:Class`, a factory, or the file of a pickled factory.
    source: str | Factory | Path
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, policy: "str | ChosenPolicy") -> "ChosenPolicy":
        return cls(policy, policy) if isinstance(policy, str) else policy


def origin_of(factory: Factory) -> str:
    """Where it was defined, as `module:Class`."""
    while isinstance(factory, partial):
        factory = factory.func
    return f"{factory.__module__}:{getattr(factory, '__qualname__', type(factory).__name__)}"


def name_of(factory: Factory) -> str:
    """What the record calls it, such as `Mine` or `Mine(margin=2)`."""
    if isinstance(factory, partial) and not hasattr(factory, "__name__"):
        named = (f"{key}={value!r}" for key, value in factory.keywords.items())
        return f"{name_of(factory.func)}({', '.join([*map(repr, factory.args), *named])})"[:90]
    return getattr(factory, "__name__", type(factory).__name__).strip("<>")
