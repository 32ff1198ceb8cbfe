"""Finds a policy's class by name, and checks that it has the interface."""

import importlib
import inspect
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from skyslice.errors import InputError, suggest


def look_in(folders: Iterable[Path]) -> None:
    """Let `module:Class` names mean modules in these folders, after the installed ones."""
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]


@dataclass(frozen=True)
class Registry:
    """One kind of policy. A name is built in, an entry point, or `module:Class`."""

    kind: str
    #: Name to `module:Class`, so that only the chosen policy's libraries are imported.
    builtin: Mapping[str, str]
    #: Each method that the class needs, and the arguments that it is given, in order.
    methods: Mapping[str, tuple[str, ...]]

    def locate(self, name: str) -> str:
        """The `module:Class` that a name stands for. Imports nothing."""
        if name in self.builtin or ":" in name:
            return self.builtin.get(name, name)
        installed = {each.name: each.value for each in entry_points(group=f"skyslice.{self.kind}s")}
        if name not in installed:
            hint = suggest(name, [*self.builtin, *installed])
            raise InputError(f"no {self.kind} {name!r}; {hint} (your own is module:Class)")
        return installed[name]

    def load(self, name: str) -> Any:
        module_name, _, attribute = self.locate(name).partition(":")
        try:
            module = importlib.import_module(module_name)
        except Exception as error:
            raise InputError(
                f"{self.kind} {name!r}: importing {module_name!r} failed: "
                f"{type(error).__name__}: {error}"
            ) from None
        if not inspect.isclass(policy := getattr(module, attribute, None)):
            classes = [each for each, _ in inspect.getmembers(module, inspect.isclass)]
            raise InputError(
                f"{self.kind} {name!r}: no class {attribute!r}; {suggest(attribute, classes)}"
            )
        for method, arguments in self.methods.items():
            try:
                inspect.signature(getattr(policy, method, None)).bind("self", *arguments)  # type: ignore[arg-type]
            except TypeError:
                wanted = f"{method}({', '.join(('self', *arguments))})"
                raise InputError(f"{self.kind} {name!r} needs a method {wanted}") from None
        return policy

    def create(self, name: str, /, **settings: Any) -> Any:
        """Build a policy, giving its constructor those of the settings that it names."""
        policy = self.load(name)
        signature = inspect.signature(policy)
        if not any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
            given = {key: value for key, value in settings.items() if key in signature.parameters}
        else:
            given = settings
        try:
            signature.bind(**given)
        except TypeError as error:
            raise InputError(
                f"{self.kind} {name!r}: its constructor is {error}; "
                f"it can be given {', '.join(settings)}"
            ) from None
        return policy(**given)
