"""Shows how far a long job has come, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

#: Without a terminal, a line is printed this often.
_LINE_S = 10


@contextmanager
def progress_bar(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Gives a function to tell how much is done."""
    console = Console(stderr=True, markup=False, highlight=False)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task, shown_s = bar.add_task(title, total=total), time.monotonic()

        def show(done: float) -> None:
            nonlocal shown_s
            if console.is_terminal:
                bar.update(task, completed=done)
            elif time.monotonic() > shown_s + _LINE_S:
                shown_s = time.monotonic()
                console.print(f"{title}: {done / total:.0%}")

        yield show
