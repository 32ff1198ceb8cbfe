"""Printing that treats users' names as text."""

from rich.console import Console


def plain_console() -> Console:
    """Nothing that it prints is markup."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_lines(lines: list[str]) -> None:
    for line in lines:
        plain_console().print(line)
