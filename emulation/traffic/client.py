"""The emulator's end of the traffic process."""

import multiprocessing
import threading
from collections.abc import Mapping
from contextlib import suppress

from emulation.traffic.probes import Pair
from emulation.traffic.process import serve
from skyslice.clock import RunIdentity
from skyslice.hosts import list_hosts
from skyslice.losses import Losses
from skyslice.network import Network
from skyslice.record.rows import ProbeRow, Row
from skyslice.record.store import Recorder


class Traffic:
    """Starts the process at once, so that it loads while the network is built."""

    def __init__(self, network: Network, recorder: Recorder) -> None:
        self._network = network
        self._recorder = recorder
        self._unanswered: list[Pair] | None = None
        self.finished = threading.Event()
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        context.Process(target=serve, args=(network.scenario, theirs), daemon=True).start()
        theirs.close()

    def connect(
        self, identity: RunIdentity, pids: list[int], congestion: Mapping[str, str], losses: Losses
    ) -> None:
        """Give it the hosts. It probes every pair until they answer."""
        self._losses = losses
        self._pipe.send((identity, pids, congestion))
        threading.Thread(target=self._listen, daemon=True).start()

    def start(self) -> None:
        self._pipe.send(None)

    def stop(self) -> None:
        with suppress(OSError):
            self._pipe.send(None)

    def unanswered(self, now: float) -> list[str]:
        """The pairs of hosts that have a way between them and have yet to answer."""
        if self._unanswered is None:
            return ["any hosts"]
        names = {(host.station, host.slice): host.name for host in list_hosts(self._network)}
        return [
            f"{names[source, index]} and {names[destination, index]}"
            for index, source, destination in self._unanswered
            if self._losses.connected(now, source, destination)
        ]

    def _listen(self) -> None:
        try:
            with suppress(EOFError):
                while True:
                    self._unanswered, rows = self._pipe.recv()
                    self._recorder.add([self._explained(row) for row in rows])
        finally:
            self.finished.set()

    def _explained(self, row: Row) -> Row:
        if not isinstance(row, ProbeRow) or row.rtt_ms is not None:
            return row
        ends = (
            self._network.station_index(name, "probe") for name in (row.source, row.destination)
        )
        cause = self._losses.cause(row.t_s, *ends)
        # A slice's probes also meet its meters, so a handover nearby is not a reason.
        return row._replace(lost="other" if (row.kind, cause) == ("slice", "handover") else cause)
