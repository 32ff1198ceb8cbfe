"""The `skyslice` command."""

import importlib
import pkgutil
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from skyslice.errors import InputError, RunError
from workbench.cli import commands
from workbench.cli.interrupts import quiet_interrupts

if TYPE_CHECKING:
    import typer


def build_app(package: ModuleType = commands) -> "typer.Typer":
    """A command for each module of the package, and a group of commands for each subpackage."""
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
    for found in pkgutil.iter_modules(package.__path__):
        module = importlib.import_module(f"{package.__name__}.{found.name}")
        name = found.name.replace("_", "-")
        if found.ispkg:
            app.add_typer(build_app(module), name=name)
        else:
            app.command(name)(module.command)
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with quiet_interrupts():
            build_app()(prog_name="skyslice")
    except (InputError, RunError) as error:
        print(f"skyslice: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
