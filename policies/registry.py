"""Finds a policy's class by name, and checks that it has the interface."""

import importlib
import inspect
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.metadata import entry_points
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any

from skyslice.errors import InputError, blaming, suggest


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
        """The policy's class, once it is known to have the interface."""
        module_name, _, attribute = self.locate(name).partition(":")
        with blaming(f"{self.kind} {name!r}"):
            module = _import(module_name)
            if not inspect.isclass(policy := getattr(module, attribute, None)):
                classes = [each for each, _ in inspect.getmembers(module, inspect.isclass)]
                hint = suggest(attribute, classes) if classes else "it has no classes"
                found = getattr(module, "__file__", None) or module_name
                raise InputError(f"no class {attribute!r} in {found}; {hint}")
        for method, arguments in self.methods.items():
            if fault := _method_fault(policy, method, arguments):
                wanted = f"{method}({', '.join(('self', *arguments))})"
                raise InputError(f"{self.kind} {name!r} needs a method {wanted}; {fault}")
        if inspect.isabstract(policy):
            missing = ", ".join(sorted(vars(policy)["__abstractmethods__"]))
            raise InputError(f"{self.kind} {name!r} is abstract; give it the method {missing}")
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
        try:
            return policy(**given)
        except Exception as error:
            if name in self.builtin or isinstance(error, InputError):
                raise
            raise InputError(
                f"{self.kind} {name!r}: its constructor raised {_told(error)}"
            ) from None


def _import(name: str) -> ModuleType:
    if name.endswith(".py") or "/" in name:
        raise InputError(
            f"name a module, not a file: write {Path(name).stem!r} before the colon, and keep "
            "the file beside the scenario, or list its folder in python_path"
        )
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        cause = _told(error)
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            cause = f"{error}; keep its file beside the scenario, or list its folder in python_path"
        raise InputError(f"importing {name!r} failed: {cause}") from None


def _method_fault(policy: type, method: str, arguments: tuple[str, ...]) -> str | None:
    if not callable(function := getattr(policy, method, None)):
        close = get_close_matches(method, dir(policy), n=1)
        return f"rename {close[0]}" if close else "it has none"
    if inspect.iscoroutinefunction(function):
        return "it must not be async"
    bound = isinstance(inspect.getattr_static(policy, method), staticmethod | classmethod)
    signature = inspect.signature(function)
    try:
        signature.bind(*(() if bound else ("self",)), *arguments)
    except TypeError:
        return f"it has {method}({', '.join(signature.parameters)})"
    return None


def _told(error: BaseException) -> str:
    """An error in a user's code, and the first line of that code on the way to it."""
    machinery = __file__, importlib.__file__, "<"
    frames = [f for f in extract_tb(error.__traceback__) if not f.filename.startswith(machinery)]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
