"""The emulator's end of the traffic process."""

import threading
from collections.abc import Mapping
from contextlib import suppress

from emulation.live.fabric import Fabric
from emulation.live.scheduler import EventScheduler
from emulation.live.traffic.explainer import ProbeExplainer
from emulation.live.traffic.messages import (
    LoadScenario,
    Report,
    StartTraffic,
    StopTraffic,
    UseHosts,
)
from skyslice.clock import RunIdentity
from skyslice.hosts import list_hosts
from skyslice.network import Network
from skyslice.protocol.children import start_child
from skyslice.record.rows import by_table
from skyslice.record.store import Recorder
from skyslice.slices import Pair


class TrafficProcess:
    """Starts the process at once, so that it loads while the network is built."""

    def __init__(self, network: Network, recorder: Recorder) -> None:
        self._network = network
        self._recorder = recorder
        self._unanswered: list[Pair] | None = None
        self._is_last_report = False
        self.finished = threading.Event()
        _, self._channel = start_child("emulation.live.traffic.process", under=())
        self._channel.send(LoadScenario(network.scenario))

    def connect(
        self,
        identity: RunIdentity,
        fabric: Fabric,
        congestion: Mapping[str, str],
        scheduler: EventScheduler,
    ) -> None:
        """Give it the hosts. It probes every pair until they answer."""
        self._scheduler, self._now = scheduler, identity.now
        journeys = fabric.layer.tables.journeys
        self._explainer = ProbeExplainer(self._network, identity, journeys, scheduler.losses)
        self._channel.send(
            UseHosts(identity, list(map(fabric.pid, fabric.hosts)), dict(congestion))
        )
        threading.Thread(target=self._listen, daemon=True).start()

    def start(self) -> None:
        self._channel.send(StartTraffic())

    def stop(self) -> None:
        with suppress(OSError):
            self._channel.send(StopTraffic())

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
            if self._scheduler.losses.connected(now, source, destination)
        ]

    def _listen(self) -> None:
        try:
            with suppress(OSError):
                while True:
                    report: Report = self._channel.receive(Report)
                    self._unanswered = report.unanswered
                    self._scheduler.notice_pause(self._now())
                    probes = by_table([self._explainer.explain(each) for each in report.probes])
                    self._recorder.write(probes | report.tables)
                    self._is_last_report = report.is_last
        finally:
            self.finished.set()
