"""Makes Ctrl-C end a command quietly, wherever it lands."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

INTERRUPTED = 130


@contextmanager
def quiet_interrupts() -> Iterator[None]:
    """A library that is being imported, or is compiling, may turn Ctrl-C into another error."""
    signals: list[int] = []

    def interrupt(number: int, _: object) -> None:
        signals.append(number)
        raise KeyboardInterrupt

    def interrupt_again(unraisable: Any) -> None:
        """Python cannot raise in a destructor or a callback, and would carry on."""
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            threading.Timer(0.01, _thread.interrupt_main).start()
        elif not signals:
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = interrupt_again
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        yield
    except (Exception, KeyboardInterrupt):
        if not signals:
            raise
        sys.exit(INTERRUPTED)


def note_first_interrupt(signals: list[int]) -> None:
    """From now on, add the first signal to a list. A second ends a run whose policy hangs."""

    def note(number: int, _: object) -> None:
        signals.append(number)
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, note)
