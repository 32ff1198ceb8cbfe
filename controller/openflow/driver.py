"""The controller's one loop: it joins the framework's connections to a session, and keeps time."""

import logging
import os
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from controller import inheritance
from controller.eventlog import EventLog
from controller.jobs.checkpoint import Checkpoint
from controller.jobs.dispatcher import Dispatcher
from controller.jobs.worker import Worker
from controller.openflow.admission import Admission
from controller.openflow.connections import Connections
from controller.openflow.encoding import serialise
from controller.openflow.framework import PROTOCOL, hub, ofp, parser
from controller.openflow.mastership import Mastership, Verdict, is_about_roles
from controller.openflow.reading import READ_CONTENTS
from controller.openflow.session import Session
from controller.openflow.standby import Standby, rehearse
from controller.runlink import RunLink
from skyslice.addresses import node_of
from skyslice.clock import RunIdentity
from skyslice.control.sites import controller_nodes
from skyslice.errors import RunError
from skyslice.geometry.nodes import Node
from skyslice.network import Network
from skyslice.protocol.controller_requests import SavedState
from skyslice.record.rows import EventRow, Row
from skyslice.scenario import Scenario

LOG = logging.getLogger("skyslice")
#: Of what a switch sends unasked, only port status is wanted: packet-ins are for users' apps.
_ONLY_PORT_STATUS = serialise(parser.OFPSetAsync(PROTOCOL, [0, 0], [0b111, 0b111], [0, 0]))
#: Every switch is asked these as it connects.
FIRST_QUESTIONS = (
    serialise(parser.OFPDescStatsRequest(PROTOCOL, 0)) + READ_CONTENTS + _ONLY_PORT_STATUS
)
T = TypeVar("T")
_TICK_S, _BUSY_TICK_S = 0.05, 0.005
#: Answers come in bursts, and a step for each would be most of a large network's work.
_GATHER_S_A_SWITCH = 1e-5


class Driver:
    """The framework's handlers only queue events here, so they never block or lose an exception.

    In a run it has a session while it is the master or alone, and otherwise stands by.
    `rank` is its place among `controller_nodes`.
    """

    def __init__(self, network: Network, rank: int = 0) -> None:
        self.network, self._rank = network, rank
        self._jobs = Dispatcher(network, Worker)
        if network.scenario.control.standbys:
            rehearse(network)
        for worker in self._jobs.runners:
            worker.wait_until_started()
        self._calls: deque[Callable[[], None]] = deque()
        self._inbox = hub.Queue()
        self._connections = Connections()
        self._stopping, self._stopped = False, hub.Event()
        self._admission = Admission(network)
        self.identity: RunIdentity | None = None
        self.session: Session | None = None
        self._link: RunLink | None = None
        self._mastership: Mastership | None = None
        self._standby: Standby | None = None
        #: What operators have changed, as it was last saved or read.
        self._settings = b""
        self._log = EventLog()
        #: Sees the core's rows on their way to the record.
        self.watch_rows: Callable[[list[Row]], None] = lambda rows: None

    @property
    def is_standby(self) -> bool:
        return self._standby is not None

    def switch_gone(self, datapath: Any) -> None:
        self._inbox.put((datapath, None))

    def message(self, message: Any) -> None:
        self._inbox.put((message.datapath, message))

    def stop(self) -> None:
        """End the loop, then the workers, which save what they have learned."""
        self._stopping = True
        self._stopped.wait(5)
        for worker in self._jobs.runners:
            worker.close(saves=not self.is_standby)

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
        Raises RunError if this controller is not the master.
        """
        if self.is_standby:
            raise RunError("this controller is a standby; ask the master")
        settings = inheritance.encode_settings(scenario)
        if self.identity:
            inheritance.save_settings(self.identity.socket, self._epoch, settings)
        self._settings = settings
        self._adopt(scenario)

    def run(self) -> None:
        while not self._stopping:
            self._take_events()
            while self._calls:
                self._calls.popleft()()
            if self.identity and self._connections:
                self._step(self.identity)
        self._log.end()
        self._stopped.set()

    @property
    def _epoch(self) -> int:
        return (self._mastership and self._mastership.epoch) or 0

    def _step(self, identity: RunIdentity) -> None:
        if self._mastership:
            # One that is cut off hears it from no switch, and would go on saving what it learns.
            if self._link and self._link.is_replaced:
                self._stand_down("the run")
            self._mastership.step()
        if self._standby and self._standby.step(identity.now()):
            # The workers of policies that an operator has chosen start now, and not at a takeover.
            self._inherit_settings(inheritance.read_state(identity.socket))
        if not (self.session and self._link):
            self._flush()
            return
        session = self.session
        # Deciding can take a while, and rules' timeouts count from when they are sent.
        session.decide(identity.now())
        for node in session.install(identity.now()):
            self._hang_up(node)
        self._connections.queue(session.outgoing())
        self._flush()
        rows, desired = session.take_rows(), session.desired
        self.watch_rows(rows)
        self._log.add(rows, identity.now())
        session.tell(*self._link.exchange(rows, desired.instances if desired else {}))
        self._link.save_grant(session.core.grant)

    def _flush(self) -> None:
        for node in self._connections.flush():
            self._hang_up(node)

    def _take_events(self) -> None:
        wait_s = _TICK_S if all(each.idle for each in self._jobs.runners) else _BUSY_TICK_S
        if (role := self.session or self._standby) and self.identity and self._connections:
            wait_s = min(wait_s, role.next_sample_s - self.identity.now())
        try:
            self._take(*self._inbox.get(timeout=max(wait_s, 0.001)))
            hub.sleep(_GATHER_S_A_SWITCH * len(self._connections))
            for _ in range(self._inbox.qsize()):
                self._take(*self._inbox.get(block=False))
        except hub.QueueEmpty:
            pass

    def _take(self, datapath: Any, message: Any) -> None:
        node = node_of(datapath.id or 0)
        if not self._connections.is_current(node, datapath):
            if (
                message
                and message.msg_type == ofp.OFPT_MULTIPART_REPLY
                and message.type == ofp.OFPMP_DESC
            ):
                self._admit(datapath, node, message.body.dp_desc.decode(errors="replace"))
        elif message is None:
            self._hang_up(node)
        elif self._mastership and is_about_roles(message):
            self._take_verdict(node, self._mastership.take(node, message))
        elif self.session and self.identity:
            self.session.receive(node, message, self.identity.now())
        elif self._standby:
            self._standby.receive(node, message)

    def _take_verdict(self, node: Node, verdict: Verdict | None) -> None:
        assert self.identity
        if verdict is Verdict.ACCEPTED:
            session = self.session or self._take_control(self.identity)
            session.connected(node, self.identity.now())
        elif verdict is Verdict.REFUSED:
            self._stand_down(self.network.names[node])

    def _stand_down(self, who_says: str) -> None:
        assert self.identity and self._mastership
        LOG.warning("%s has a later master; standing by", who_says)
        self._mastership.resign()
        self._leave_control()
        # Nothing that waits to be sent is wanted now, and the switches dial again.
        for each in self._connections:
            self._hang_up(each)
        self._standby = Standby(self.network, self._connections, self.identity.now())

    def _admit(self, datapath: Any, node: Node, description: str) -> None:
        busy_with = self.identity if self._connections else None
        if not (identity := self._admission.run_of(node, description, busy_with)):
            return
        if identity != self.identity:
            self._begin(identity)
        if node in self._connections:
            self._hang_up(node)
        self._connections.add(node, datapath)
        if self._standby:
            self._standby.connected(node)
        if self._mastership:
            self._mastership.connected(node)
        elif self.session:
            self.session.connected(node, identity.now())

    def _begin(self, identity: RunIdentity) -> None:
        self._leave_control()
        self.identity = identity
        if not self.network.scenario.control.standbys:
            self._take_control(identity)
            return
        if self._mastership:
            self._mastership.close()
        self._mastership = Mastership(self.network, self._rank, self._connections)
        self._standby = Standby(self.network, self._connections, identity.now())

    def _take_control(self, identity: RunIdentity) -> Session:
        """Go on from where the run's last controller stopped, if it had one."""
        LOG.info("controlling a run whose clock reads %.1f s", identity.now())
        saved = inheritance.read_state(identity.socket, self._epoch)
        self._inherit_settings(saved)
        if self._settings and not saved.settings:  # They were made before this run.
            inheritance.save_settings(identity.socket, self._epoch, self._settings)
        self._jobs.begin(Checkpoint(f"{identity} {self._epoch}", _checkpoint_path(identity)))
        standby, self._standby = self._standby, None
        now, sampler = identity.now(), standby.sampler if standby else None
        self.session = session = Session(self.network, self._jobs, now, sampler)
        if grant := inheritance.grant_of(saved):
            session.core.resume(grant, saved.judged_s)
        if standby:
            session.tell(*standby.observations)
            station = self.network.names[controller_nodes(self.network)[self._rank]]
            session.record(EventRow(max(0.0, now), "controller", "master", station))
        self._link = RunLink(identity.socket, hub, self._epoch)
        self._link.set_queue_ranks(self.network.scenario.queue_ranks)
        return session

    def _leave_control(self) -> None:
        if self._link:
            self._link.close()
        self.session = self._link = None

    def _inherit_settings(self, saved: SavedState) -> None:
        if saved.settings and saved.settings != self._settings:
            self._settings = saved.settings
            self._adopt(inheritance.with_settings(self.network.scenario, saved.settings))

    def _adopt(self, scenario: Scenario) -> None:
        self.network.scenario = scenario
        for worker in self._jobs.choose_policies():
            hub.spawn(worker.close, not self.is_standby)
        if role := self.session or self._standby:
            role.reconfigure()
        if self._link:
            self._link.set_queue_ranks(scenario.queue_ranks)

    def _hang_up(self, node: Node) -> None:
        self._connections.close(node)
        for each in (self.session, self._standby, self._mastership):
            if each:
                each.disconnected(node)
        if not self._connections:
            self._log.end()
            LOG.info("no switch is connected any more; waiting for a network")


def _checkpoint_path(identity: RunIdentity) -> Path | None:
    if chosen := os.environ.get("SKYSLICE_CHECKPOINT"):
        return Path(chosen)
    folder = Path(identity.socket).with_name("out").resolve()
    return folder / "allocators.npz" if os.access(folder, os.W_OK) else None
