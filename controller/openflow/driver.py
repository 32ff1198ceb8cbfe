"""The controller's one loop: it joins the framework's connections to a session, and keeps time."""

import logging
import os
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from controller.eventlog import EventLog
from controller.jobs.checkpoint import Checkpoint
from controller.jobs.dispatcher import Dispatcher
from controller.jobs.worker import Worker
from controller.openflow.encoding import serialise
from controller.openflow.framework import PROTOCOL, hub, ofp, parser
from controller.openflow.reading import READ_CONTENTS
from controller.openflow.session import Session
from controller.runlink import RunLink
from skyslice.addresses import node_of
from skyslice.clock import RunIdentity
from skyslice.geometry.nodes import Node
from skyslice.network import Network
from skyslice.record.rows import Row
from skyslice.scenario import Scenario

LOG = logging.getLogger("skyslice")
#: Every switch is asked these as it connects.
FIRST_QUESTIONS = serialise(parser.OFPDescStatsRequest(PROTOCOL, 0)) + READ_CONTENTS
T = TypeVar("T")
_TICK_S, _BUSY_TICK_S = 0.05, 0.005
#: Answers come in bursts, and a step for each would be most of a large network's work.
_GATHER_S_A_SWITCH = 1e-5
#: A switch that has this much waiting for it has stalled, and is hung up on.
_MOST_UNSENT_BYTES = 32 << 20


class Driver:
    """The framework's handlers only queue events here, so they never block or lose an exception."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._jobs = Dispatcher(network, Worker)
        for worker in self._jobs.runners:
            worker.wait_until_started()
        self._calls: deque[Callable[[], None]] = deque()
        self._inbox = hub.Queue()
        self._datapaths: dict[Node, Any] = {}
        self._unsent: dict[Node, bytes] = {}
        self._stopping, self._stopped = False, hub.Event()
        self._refused: set[str] = set()
        self.identity: RunIdentity | None = None
        self.session: Session | None = None
        self._link: RunLink | None = None
        self._log = EventLog()
        #: Sees the core's rows on their way to the record.
        self.watch_rows: Callable[[list[Row]], None] = lambda rows: None

    def switch_gone(self, datapath: Any) -> None:
        self._inbox.put((datapath, None))

    def message(self, message: Any) -> None:
        self._inbox.put((message.datapath, message))

    def stop(self) -> None:
        """End the loop, then the workers, which save what they have learned."""
        self._stopping = True
        self._stopped.wait(5)
        for worker in self._jobs.runners:
            worker.close()

    def call(self, function: Callable[[], T]) -> T:
        """Run a function inside the loop, where it may touch the session, and wait for it."""
        outcome = hub.Queue()

        def run() -> None:
            try:
                outcome.put((function(), None))
            except Exception as error:
                outcome.put((None, error))

        self._calls.append(run)
        result, error = outcome.get(timeout=30)
        if error:
            raise error
        return result

    def reconfigure(self, scenario: Scenario) -> None:
        """From inside the loop: take a checked scenario in which slices or policies differ.

        Only the jobs whose policy changed start afresh. Meanwhile the last answers stand.
        """
        self.network.scenario = scenario
        for worker in self._jobs.choose_policies():
            hub.spawn(worker.close)
        if self.session:
            self.session.reconfigure()
        if self._link:
            self._link.set_queue_ranks(scenario.queue_ranks)

    def run(self) -> None:
        while not self._stopping:
            self._take_events()
            while self._calls:
                self._calls.popleft()()
            if self.session and self.identity and self._link and self._datapaths:
                # Deciding can take a while, and rules' timeouts count from when they are sent.
                self.session.decide(self.identity.now())
                for node in self.session.install(self.identity.now()):
                    self._hang_up(node)
                self._send(self.session)
                rows, desired = self.session.take_rows(), self.session.desired
                self.watch_rows(rows)
                self._log.add(rows, self.identity.now())
                self.session.tell(*self._link.exchange(rows, desired.instances if desired else {}))
        self._log.end()
        self._stopped.set()

    def _take_events(self) -> None:
        wait_s = _TICK_S if all(each.idle for each in self._jobs.runners) else _BUSY_TICK_S
        if self.session and self.identity and self._datapaths:
            wait_s = min(wait_s, self.session.next_sample_s - self.identity.now())
        try:
            self._take(*self._inbox.get(timeout=max(wait_s, 0.001)))
            hub.sleep(_GATHER_S_A_SWITCH * len(self._datapaths))
            for _ in range(self._inbox.qsize()):
                self._take(*self._inbox.get(block=False))
        except hub.QueueEmpty:
            pass

    def _take(self, datapath: Any, message: Any) -> None:
        node = node_of(datapath.id or 0)
        if self._datapaths.get(node) is not datapath:
            if (
                message
                and message.msg_type == ofp.OFPT_MULTIPART_REPLY
                and message.type == ofp.OFPMP_DESC
            ):
                self._admit(datapath, node, message.body.dp_desc.decode(errors="replace"))
        elif message is None:
            self._hang_up(node)
        elif self.session and self.identity:
            self.session.receive(node, message, self.identity.now())

    def _admit(self, datapath: Any, node: Node, description: str) -> None:
        try:
            identity = RunIdentity.parse(description)
        except ValueError:
            self._refuse(description, f"switch {datapath.id} is not part of a Skyslice network")
            return
        if identity.fingerprint != self.network.fingerprint or not 0 <= node < self.network.nodes:
            reason = (
                "the controller has another scenario than the network: their constellations, "
                "stations, handovers or slices differ; set SKYSLICE_SCENARIO to the network's"
            )
            self._refuse(description, reason, identity)
        elif identity != self.identity and self._datapaths:
            reason = "the controller is busy with another run; start a second on another port"
            self._refuse(description, reason, identity)
        else:
            if identity != self.identity:
                self._begin(identity)
            if node in self._datapaths:
                self._hang_up(node)
            self._datapaths[node] = datapath
            assert self.session
            self.session.connected(node, identity.now())

    def _refuse(self, description: str, reason: str, identity: RunIdentity | None = None) -> None:
        if description not in self._refused:
            self._refused.add(description)
            LOG.error("refused: %s", reason)
            if identity:
                hub.spawn(RunLink.refuse, identity.socket, reason)

    def _begin(self, identity: RunIdentity) -> None:
        LOG.info("controlling a run whose clock reads %.1f s", identity.now())
        if self._link:
            self._link.close()

        folder = Path(identity.socket).with_name("out").resolve()
        checkpoint = folder / "allocators.npz" if os.access(folder, os.W_OK) else None
        if chosen := os.environ.get("SKYSLICE_CHECKPOINT"):
            checkpoint = Path(chosen)
        self._jobs.begin(Checkpoint(str(identity), checkpoint))
        self.identity = identity
        self.session = Session(self.network, self._jobs, identity.now())
        self._link = RunLink(identity.socket, hub)
        self._link.set_queue_ranks(self.network.scenario.queue_ranks)

    def _hang_up(self, node: Node) -> None:
        # Closing tells the framework's handlers, which may be waiting on a full queue.
        hub.spawn(self._datapaths.pop(node).close)
        self._unsent.pop(node, None)
        if self.session:
            self.session.disconnected(node)
        if not self._datapaths:
            self._log.end()
            LOG.info("no switch is connected any more; waiting for a network")

    def _send(self, session: Session) -> None:
        """Sending blocks once a connection's queue is full, so a slow switch's bytes wait here."""
        for node, data in session.outgoing():
            if node in self._datapaths:
                self._unsent[node] = self._unsent.get(node, b"") + data
        for node in list(self._unsent):
            queue = self._datapaths[node].send_q
            if queue is not None and queue.qsize() < 8:
                self._datapaths[node].send(self._unsent.pop(node))
            elif queue is None or len(self._unsent[node]) > _MOST_UNSENT_BYTES:
                self._hang_up(node)
