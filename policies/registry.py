"""Finds a policy's class or factory, checks that it has the interface, and builds it."""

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

from policies.pickling import load_pickled
from skyslice.errors import InputError, blaming, suggest
from skyslice.scenario.policies import ChosenPolicy, Factory

#: A name, or what a scenario makes of one.
Policy = str | ChosenPolicy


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

    def is_builtin(self, policy: Policy) -> bool:
        source = ChosenPolicy.of(policy).source
        return isinstance(source, str) and source in self.builtin

    def locate(self, policy: Policy) -> str | Factory | Path:
        """Its source, with `module:Class` in place of a short name. Imports nothing."""
        chosen = ChosenPolicy.of(policy)
        source = chosen.source
        if chosen.name in self.builtin and source != chosen.name:
            raise InputError(f"{chosen.name!r} is a built-in {self.kind}; give yours another name")
        if not isinstance(source, str):
            return source
        if source in self.builtin or ":" in source:
            return self.builtin.get(source, source)
        installed = {each.name: each.value for each in entry_points(group=f"skyslice.{self.kind}s")}
        if source not in installed:
            hint = suggest(source, [*self.builtin, *installed])
            raise InputError(f"no {self.kind} {source!r}; {hint} (your own is module:Class)")
        return installed[source]

    def load(self, policy: Policy) -> Factory:
        """Its class or factory, once that is known to take the policy's settings.

        A class is also checked for the interface. What a factory returns is checked by `create`.
        """
        chosen = ChosenPolicy.of(policy)
        source = self.locate(chosen)
        with blaming(f"{self.kind} {chosen.name!r}"):
            if isinstance(source, Path):
                factory = load_pickled(source)
            else:
                factory = _import_factory(source) if isinstance(source, str) else source
            for key in chosen.settings:
                if not _takes(factory, key):
                    known = inspect.signature(factory).parameters
                    hint = suggest(key, known) if known else "it has none"
                    raise InputError(f"it has no setting {key!r}; {hint}")
        if inspect.isclass(factory):
            self._check_interface(chosen.name, factory)
        return factory

    def create(self, policy: Policy, /, **offered: Any) -> Any:
        """Build a policy from its settings, and those offered arguments that it names."""
        chosen = ChosenPolicy.of(policy)
        factory, subject = self.load(chosen), f"{self.kind} {chosen.name!r}"
        for key in (key for key in chosen.settings if offered.get(key) is not None):
            raise InputError(f"{subject}: {key} comes from the scenario; remove it from policies")
        given = {key: value for key, value in offered.items() if _takes(factory, key)}
        given |= chosen.settings
        try:
            inspect.signature(factory).bind(**given)
        except TypeError as error:
            raise InputError(
                f"{subject}: its constructor is {error}; it can be given {', '.join(offered)}, "
                f"and the keys under [policies.{chosen.name}]"
            ) from None
        try:
            made = factory(**given)
        except Exception as error:
            if isinstance(error, InputError) or (self.is_builtin(chosen) and not chosen.settings):
                raise
            raise InputError(f"{subject}: its constructor raised {_described(error)}") from None
        if not inspect.isclass(factory):
            self._check_interface(chosen.name, type(made))
        return made

    def _check_interface(self, name: str, policy: type) -> None:
        for method, arguments in self.methods.items():
            if fault := _method_fault(policy, method, arguments):
                wanted = f"{method}({', '.join(('self', *arguments))})"
                raise InputError(f"{self.kind} {name!r} needs a method {wanted}; {fault}")
        if inspect.isabstract(policy):
            missing = ", ".join(sorted(vars(policy)["__abstractmethods__"]))
            raise InputError(f"{self.kind} {name!r} is abstract; give it the method {missing}")


def _takes(factory: Factory, key: str) -> bool:
    parameters = inspect.signature(factory).parameters
    return key in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _import_factory(source: str) -> Factory:
    module_name, _, attribute = source.partition(":")
    module = _import(module_name)
    if not callable(factory := getattr(module, attribute, None)):
        classes = [each for each, _ in inspect.getmembers(module, inspect.isclass)]
        hint = suggest(attribute, classes) if classes else "it has no classes"
        found = getattr(module, "__file__", None) or module_name
        raise InputError(f"no class {attribute!r} in {found}; {hint}")
    return factory


def _import(name: str) -> ModuleType:
    if name.endswith(".py") or "/" in name:
        raise InputError(
            f"name a module, not a file: write {Path(name).stem!r} before the colon, and keep "
            "the file beside the scenario, or list its folder in python_path"
        )
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        cause = _described(error)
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


def _described(error: BaseException) -> str:
    """An error in a user's code, and the first line of that code on the way to it."""
    machinery = __file__, importlib.__file__, "<"
    frames = [f for f in extract_tb(error.__traceback__) if not f.filename.startswith(machinery)]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
