"""Runs a scenario's `[[apps]]`, and keeps what they print and how they end."""

import math
import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from emulation.live.namespaces import inside
from skyslice.errors import InputError
from skyslice.record.rows import AppRow
from skyslice.record.store import Recorder
from skyslice.scenario.apps import App, words_of

#: An app that is told to end has this long before it is killed.
GRACE_S = 2.0
_POLL_S = 0.02
#: The status that a shell gives a program that it cannot start.
_NOT_STARTED = 127


class Apps:
    """`open_host` gives a host's process, by name. Apps run from `start` until `stop`."""

    def __init__(
        self,
        open_host: Callable[[str], int],
        folder: Path,
        recorder: Recorder,
        now: Callable[[], float],
    ) -> None:
        self._open_host, self._folder = open_host, folder
        self._recorder, self._now = recorder, now
        self._ending = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self, apps: tuple[App, ...]) -> None:
        """If the first is overdue, all are put back alike, so that they keep their spacing."""
        late_s = max([0.0, *(self._now() - app.start_s for app in apps)])
        for number, app in enumerate(apps):
            thread = threading.Thread(
                target=self._run_and_record, args=(number, app, late_s), daemon=True
            )
            self._threads.append(thread)
            thread.start()

    def stop(self) -> None:
        self._ending.set()

    def running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def _run_and_record(self, number: int, app: App, late_s: float) -> None:
        line = app.command if isinstance(app.command, str) else shlex.join(app.command)
        if self._ending.wait(min(app.start_s + late_s - self._now(), threading.TIMEOUT_MAX)):
            self._recorder.add([AppRow(number, app.host, line, None, None, None, False)])
            return
        stem, start_s = self._folder / "apps" / f"{number}-{app.host}", self._now()
        stem.parent.mkdir(exist_ok=True)
        status, stopped = self._run(app, stem, (app.stop_s or math.inf) + late_s)
        stem.with_suffix(".status").write_text(f"{status}\n")
        self._recorder.add([AppRow(number, app.host, line, start_s, self._now(), status, stopped)])

    def _run(self, app: App, stem: Path, stop_s: float) -> tuple[int, bool]:
        """Its exit status, and whether it was told to end."""
        words = words_of(app.command)
        # No proxy can be reached from a host, and output that is held back would be lost.
        extra = {"SKYSLICE_OUT": str(self._folder), "no_proxy": "*", "PYTHONUNBUFFERED": "1"}
        with stem.with_suffix(".out").open("w") as out, stem.with_suffix(".err").open("w") as err:
            try:
                with inside(self._open_host(app.host)):
                    process = subprocess.Popen(
                        words,
                        cwd=app.folder,
                        env=os.environ | extra,
                        stdin=subprocess.DEVNULL,
                        stdout=out,
                        stderr=err,
                        start_new_session=True,
                    )
            except (OSError, InputError) as error:
                print(f"{words[0]}: {getattr(error, 'strerror', error)}", file=err)
                return _NOT_STARTED, False
        while process.poll() is None:
            if self._ending.wait(_POLL_S) or self._now() >= stop_s:
                break
        stopped = process.poll() is None
        if stopped:
            self._end(process)
        status = process.wait()
        return status if status >= 0 else 128 - status, stopped

    def _end(self, process: subprocess.Popen[bytes]) -> None:
        """The whole group gets its grace: a shell ends at once, before the program that it ran."""
        deadline_s = self._now() + GRACE_S
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
            while self._now() < deadline_s:
                process.poll()
                os.killpg(process.pid, 0)
                time.sleep(_POLL_S)
            os.killpg(process.pid, signal.SIGKILL)
