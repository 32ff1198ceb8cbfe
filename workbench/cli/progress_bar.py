"""Shows on standard error that a job is under way, and how far it has come."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, TextColumn, TimeElapsedColumn

#: Without a terminal, a line is printed after the first of these times, and then the second.
_FIRST_LINE_S, _LINE_S = 3, 10
T = TypeVar("T")


@contextmanager
def progress_bar(title: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Gives a function to tell how much is done. Without a total, it shows only the time taken."""
    console, ended = Console(stderr=True, markup=False, highlight=False), threading.Event()
    _, *columns = Progress.get_default_columns()
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        # Lines for the same terminal go above the bar. Those for a file or a pipe stay there.
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    )
    task = bar.add_task(title, total=total)

    def print_lines() -> None:
        wait_s = _FIRST_LINE_S
        while not (console.is_terminal or ended.wait(wait_s)):
            state, wait_s = bar.tasks[0], _LINE_S
            done = f"{state.percentage:.0f}%, " if total else ""
            console.print(f"{title}: {done}{state.elapsed:.0f} s")

    threading.Thread(target=print_lines, daemon=True).start()
    try:
        with bar:
            yield lambda done: bar.update(task, completed=done)
    finally:
        ended.set()


def tracked(items: Sequence[T], title: str) -> Iterator[T]:
    with progress_bar(title, len(items)) as show:
        for done, item in enumerate(items):
            show(done)
            yield item
