"""A live run's own controllers: starts them, starts them again, and carries out their faults."""

import signal
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from emulation.live.controller_process import ControllerProcess
from emulation.live.relay import Endpoint, Relay
from skyslice.control.names import OWN_APP, OWN_APP_NAMES
from skyslice.errors import RunError
from skyslice.scenario.faults import ControllerEffect

MOST_RESTARTS = 3
#: Users' apps must listen for switches this long after they were started.
APPS_START_S = 180.0


def includes_ours(words: Sequence[str]) -> bool:
    return any(name in OWN_APP_NAMES for word in words for name in word.split(","))


class Controllers:
    """`words` are apps and flags for `ryu-manager`. Ours has processes of its own among them."""

    def __init__(self, folder: Path, words: Sequence[str], standbys: Sequence[str]) -> None:
        others = [name for word in words for name in word.split(",") if name not in OWN_APP_NAMES]
        ours = ("", *standbys) if includes_ours(words) else ()
        self.apps = ControllerProcess(folder, others) if others else None
        #: By rank, and then the apps'.
        self.processes = [ControllerProcess(folder, [OWN_APP], standby) for standby in ours]
        self.endpoints = [
            Endpoint(each.address, rank, is_own_process=True)
            for rank, each in enumerate(self.processes)
        ]
        if self.apps:
            self.processes.append(self.apps)
            self.endpoints.append(
                Endpoint(self.apps.address, is_beside_ours=bool(ours), is_own_process=True)
            )
        self._ranked = self.processes[: len(ours) or 1]
        self._effects: dict[ControllerProcess, ControllerEffect] = {}
        self._restarts = 0
        # A child is killed when the thread that started it ends, so one thread lasts for them all.
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self._thread)
            for each in self.processes:
                stack.enter_context(each)
            stack.callback(lambda: self._thread.submit(self._kill_the_frozen).result())
            self._stack = stack.pop_all()
        self._started_s = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def check_start(self, relays: Sequence[Relay]) -> None:
        """Until the network is ready: raise if any has ended, or the apps hang."""
        for each in self.processes:
            each.check()
        is_late = time.monotonic() > self._started_s + APPS_START_S
        if self.apps and is_late and not relays[-1].is_listening:
            raise RunError(
                f"the apps have not started after {APPS_START_S:g} s; an import, `__init__` or "
                f"`start` has not returned. See {self.apps.log}"
            )

    def restart_the_dead(self, note: Callable[[str, str], None]) -> None:
        """Those that have ended by themselves. Raises once that has been done too often."""
        if any(each.process.poll() is not None for each in self.processes):
            self._thread.submit(self._restart_the_dead, note).result()

    def set_faults(self, effects: Mapping[int, ControllerEffect]) -> None:
        """By rank. Returns at once."""
        self._thread.submit(self._set_faults, effects)

    def _kill_the_frozen(self) -> None:
        """Woken to be ended, one would save what it had learned over its successor's."""
        for each, effect in self._effects.items():
            if effect == "freeze":
                each.process.kill()

    def _restart_the_dead(self, note: Callable[[str, str], None]) -> None:
        for each in self.processes:
            if self._effects.get(each) != "kill" and (status := each.process.poll()) is not None:
                if self._restarts >= MOST_RESTARTS:
                    each.check()
                self._restarts += 1
                note("restarted", f"{'the apps, ' if each is self.apps else ''}status {status}")
                each.start()

    def _set_faults(self, effects: Mapping[int, ControllerEffect]) -> None:
        before = self._effects
        self._effects = {each: effects[n] for n, each in enumerate(self._ranked) if n in effects}
        for each in self._ranked:
            old, new = before.get(each), self._effects.get(each)
            if old == new:
                continue
            if old == "kill":
                each.start()
            elif old == "freeze":
                each.process.send_signal(signal.SIGCONT)
            if new == "kill":
                each.process.kill()
                each.process.wait()
            elif new == "freeze":
                each.process.send_signal(signal.SIGSTOP)
