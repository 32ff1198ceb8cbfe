"""Lets SIGINT and SIGTERM stop the manager, whatever its apps are doing."""

import os
import signal
import sys
import traceback
from types import FrameType
from typing import Any

#: The apps have this long to close.
GRACE_S = 10
#: An app's threads have this long to end by themselves, once it is told to stop.
_THREADS_S = 1
_SIGNALS = signal.SIGINT, signal.SIGTERM


class StopSignals:
    """They raise nothing: an exception would land in whichever green thread is running."""

    def __init__(self) -> None:
        self.has_come = False
        for number in _SIGNALS:
            signal.signal(number, lambda *_: os._exit(130))  # There is nothing to close yet.

    def wait_for_apps(self) -> None:
        """From now on a signal sets `has_come`, and ends the process only if nothing else does."""
        for number in _SIGNALS:
            signal.signal(number, self._note)

    def _note(self, *_: object) -> None:
        if not self.has_come:
            self.has_come = True
            signal.signal(signal.SIGALRM, _give_up)
            signal.alarm(GRACE_S)


def close_ryu_apps(manager: Any, hub: Any) -> None:
    """Ryu waits for each app's threads, though some never end: even those of `ryu.topology`."""

    def kill(threads: list[Any]) -> None:
        for thread in threads:
            hub.kill(thread)

    for name, app in list(manager.applications.items()):
        hub.spawn_after(_THREADS_S, kill, app.threads)
        manager.uninstantiate(name)
    manager.close()


def _give_up(_: int, frame: FrameType | None) -> None:
    print(f"ryu-manager: the apps did not stop in {GRACE_S} s; it was at:", file=sys.stderr)
    traceback.print_stack(frame, limit=3)
    sys.stdout.flush()
    os._exit(1)
