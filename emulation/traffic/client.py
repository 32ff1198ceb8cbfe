"""The emulator's end of the traffic process."""

import multiprocessing
import threading
from collections.abc import Mapping
from contextlib import suppress

from emulation.fabric import Fabric
from emulation.traffic.explainer import ProbeExplainer
from emulation.traffic.probes import Pair
from emulation.traffic.process import Report, serve
from emulation.world import World
from skyslice.clock import RunIdentity
from skyslice.hosts import list_hosts
from skyslice.network import Network
from skyslice.record.store import Recorder


class Traffic:
    """Starts the process at once, so that it loads while the network is built."""

    def __init__(self, network: Network, recorder: Recorder) -> None:
        self._network = network
        self._recorder = recorder
        self._unanswered: list[Pair] | None = None
        self._is_last_report = False
        self.finished = threading.Event()
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        context.Process(target=serve, args=(network.scenario, theirs), daemon=True).start()
        theirs.close()

    def connect(
        self, identity: RunIdentity, fabric: Fabric, congestion: Mapping[str, str], world: World
    ) -> None:
        """Give it the hosts. It probes every pair until they answer."""
        self._world, self._now = world, identity.now
        journeys = fabric.layer.tables.journeys
        self._explainer = ProbeExplainer(self._network, identity, journeys, world.losses)
        self._pipe.send((identity, [fabric.pid(host) for host in fabric.hosts], congestion))
        threading.Thread(target=self._listen, daemon=True).start()

    def start(self) -> None:
        self._pipe.send(None)

    def stop(self) -> None:
        with suppress(OSError):
            self._pipe.send(None)

    @property
    def has_failed(self) -> bool:
        """Whether the process ended before it had sent its last rows."""
        return self.finished.is_set() and not self._is_last_report

    def unanswered(self, now: float) -> list[str]:
        """The pairs of hosts that have a way between them and have yet to answer."""
        if self._unanswered is None:
            return ["any hosts"]
        names = {(host.station, host.slice): host.name for host in list_hosts(self._network)}
        return [
            f"{names[source, index]} and {names[destination, index]}"
            for index, source, destination in self._unanswered
            if self._world.losses.connected(now, source, destination)
        ]

    def _listen(self) -> None:
        try:
            with suppress(EOFError):
                while True:
                    report: Report = self._pipe.recv()
                    self._unanswered = report.unanswered
                    self._world.notice_pause(self._now())
                    self._recorder.add([*map(self._explainer.explain, report.probes), *report.rows])
                    self._is_last_report = report.is_last
        finally:
            self.finished.set()
