"""Judges a live run as it goes, in a process that gives way to the run's own."""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from skyslice.protocol.channel import Channel
from skyslice.protocol.children import DIES_WITH_PARENT, parent_channel, start_child

#: It rests this long after each judgement, and so many times as long as that one took.
_LEAST_REST_S, _REST_TIMES = 2.0, 10


class Judge:
    """Its process lives as long as the thread that first calls `poll`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._channel: Channel | None = None
        self._is_asked, self._next_s = False, 0.0
        #: As `standing` gives it, or None until the first has come.
        self.standing: dict[str, Any] | None = None
        #: Rises with each new one.
        self.number = 0

    def poll(self) -> None:
        """Take an answer, or ask again if it is time. It never waits."""
        if not self._channel:
            under = *DIES_WITH_PARENT, "nice", "-n", "19"
            self._process, self._channel = start_child(__name__, str(self._folder), under=under)
        try:
            if not self._is_asked and time.monotonic() >= self._next_s:
                self._channel.send(None)
                self._is_asked = True
            elif self._is_asked and self._channel.has_news():
                text, cost_s = self._channel.receive(tuple[str, float])
                self.standing, self.number = json.loads(text), self.number + 1
                rest_s = max(_LEAST_REST_S, _REST_TIMES * cost_s * (self.number > 1))
                self._is_asked, self._next_s = False, time.monotonic() + rest_s
        except OSError:  # The page shows how old the last one is, and the next poll starts afresh.
            self.close()

    def close(self) -> None:
        if self._channel:
            self._process.kill()
            self._process.wait()
            self._channel.close()
        self._channel, self._is_asked = None, False


def _serve(channel: Channel, folder: Path) -> None:
    # Linux shares the processors among sessions first, and this process has one of its own.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(os.nice(0)))
    from skyslice.network import Network
    from skyslice.scenario import parse_scenario
    from workbench.dashboard.standing import standing
    from workbench.run import Run

    network = Network(parse_scenario(Run(folder).facts["scenario"]))
    with suppress(ConnectionError):
        while True:
            channel.receive(None)
            began_s = time.process_time()
            text = json.dumps(standing(Run(folder), network, is_going=True))
            channel.send((text, time.process_time() - began_s))


if __name__ == "__main__":
    _serve(parent_channel(), Path(sys.argv[1]))
