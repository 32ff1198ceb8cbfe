"""The apps on the command line: which framework they need, and what to say when one fails."""

import logging
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from skyslice.control.names import OWN_APP, OWN_APP_NAMES
from skyslice.errors import InputError, RunError

_IMPORTS_OS_KEN = re.compile(rb"^(from|import) os_ken\b", re.MULTILINE)
#: The packages whose frames in a traceback are not the app's own.
_PLUMBING = "ryu", "os_ken", "importlib", "contextlib", "controller"


def need_ryu(words: Sequence[str]) -> bool:
    """Whether a command line names any app but ours and those that are written for os-ken.

    The flags cannot be parsed until this is known, so each word is tried as an app's name.
    """
    names = (name for word in words for name in re.split("[,=]", word))
    return any(_is_for_ryu(name) for name in names if name not in OWN_APP_NAMES)


def load(manager: Any, names: Sequence[str]) -> None:
    """`controller/app.py` is ours, from any folder."""
    names = [OWN_APP if n in OWN_APP_NAMES and not Path(n).exists() else n for n in names]
    for name in names:
        if name.endswith(".py") and not Path(name).is_file():
            raise InputError(f"{name}: there is no such file")
    manager.load_apps(names)
    contexts = {each.__module__ for each in manager.contexts_cls.values()}
    empty = [name for name in names if name not in {*manager.applications_cls, *contexts}]
    for name in empty:
        complaint = f"{name}: it defines no app; the class must be defined in that file"
        if empty == names:
            raise InputError(complaint)
        logging.getLogger("skyslice").warning(complaint)


@contextmanager
def explaining_failures() -> Iterator[None]:
    """Whatever an app raises becomes an error with the app's own lines."""
    try:
        yield
    except (InputError, RunError):
        raise
    except (Exception, SystemExit) as error:
        # The framework takes a file with a syntax error for a module's name, and fails again.
        cause = error.__context__ if isinstance(error.__context__, SyntaxError) else error
        report = traceback.TracebackException.from_exception(cause)
        report.stack[:] = [each for each in report.stack if not _is_plumbing(each.filename)]
        lines = "".join(report.format(chain=False)).rstrip()
        raise RunError(f"an app failed as it started:\n{lines}") from None


def _is_plumbing(file: str) -> bool:
    homes = (sys.modules[name].__file__ or name for name in _PLUMBING if name in sys.modules)
    return file.startswith(("<frozen ", *(home.removesuffix("__init__.py") for home in homes)))


def _is_for_ryu(name: str) -> bool:
    if name.startswith(("ryu.", "os_ken.")):
        return name.startswith("ryu.")
    source = _source_of(name)
    return source is not None and not _IMPORTS_OS_KEN.search(source.read_bytes())


def _source_of(name: str) -> Path | None:
    """A file, or a module's, found without running any code."""
    top, *rest = name.split(".")
    if name.endswith(".py"):
        files = [Path(name)]
    elif top.isidentifier() and (spec := find_spec(top)):
        packages = [Path(each, *rest) for each in spec.submodule_search_locations or ()]
        files = [Path(f"{each}{end}") for each in packages for end in (".py", "/__init__.py")]
        files = files or [Path(spec.origin or "")]
    else:
        files = []
    return next((each for each in files if each.is_file()), None)
