"""The `skyslice` command."""

import importlib
import pkgutil
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING

from skyslice.errors import InputError, RunError
from workbench.cli import commands
from workbench.cli.interrupts import quiet_interrupts

if TYPE_CHECKING:
    import typer


def build_app(package: ModuleType = commands, words: Sequence[str] = ()) -> "typer.Typer":
    """A command for each module of the package, and a group of commands for each subpackage.

    If the first of `words` names one of them, no other is loaded.
    """
    import typer

    about = "Slice and route a moving LEO constellation, on real packets."
    app = typer.Typer(
        help=about if package is commands else package.__doc__,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    modules = {each.name.replace("_", "-"): each for each in pkgutil.iter_modules(package.__path__)}
    for name in [word for word in words[:1] if word in modules] or modules:
        module = importlib.import_module(f"{package.__name__}.{modules[name].name}")
        if modules[name].ispkg:
            app.add_typer(build_app(module, words[1:]), name=name)
        else:
            app.command(name)(module.command)
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with quiet_interrupts():
            build_app(words=sys.argv[1:])(prog_name="skyslice")
    except (InputError, RunError) as error:
        print(f"skyslice: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
