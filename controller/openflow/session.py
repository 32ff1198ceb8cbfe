"""Deals with one run's switches: it takes their messages and the time, and gives bytes."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any

from controller.jobs.dispatcher import Dispatcher
from controller.loop import ControlLoop
from controller.openflow.encoding import serialise
from controller.openflow.framework import PROTOCOL, ofp, parser
from controller.openflow.installer import DRAIN_S, Installer
from controller.openflow.reading import READ_CONTENTS, gather
from controller.openflow.sampler import Sampler
from controller.openflow.switch import Contents
from skyslice.control.desired import DesiredState
from skyslice.control.inputs import Input, Observation, PortStatus, ScenarioChanged, SwitchStatus
from skyslice.geometry.nodes import Node, Port
from skyslice.network import Network
from skyslice.record.rows import EventRow, Row

LOG = logging.getLogger("skyslice")
#: How long the first step waits for every switch, so that hops can go in before entries.
GATHER_S = 5.0
#: A standby is connected already, so it waits only this long after the last one has answered.
TAKEOVER_GATHER_S = 1.0
#: Each switch is audited this often, or less if that would mean reading more rules a second.
AUDIT_S, AUDIT_RULES_PER_S = 10.0, 300
#: A switch is asked for an echo this often, or less in a large network, and may miss three.
ECHO_S, ECHOES_PER_S = 1.0, 100
_ECHO = serialise(parser.OFPEchoRequest(PROTOCOL))


class Session:
    def __init__(
        self, network: Network, jobs: Dispatcher, now: float, standby: Sampler | None = None
    ) -> None:
        """`standby` has read the counters so far, if this controller is taking over."""
        self.network = network
        self._loop = ControlLoop(network, jobs)
        self.core = self._loop.core
        #: What the core has yet to be told, and what the record has yet to be given.
        self._inputs: list[Input] = []
        self._rows: list[Row] = []
        self.installer = Installer(network)
        self.desired: DesiredState | None = None
        #: Sees each window's counters before the core does, and may put reports in their place.
        self.amend: Callable[[Observation], Observation] = lambda observation: observation
        self.counts: Counter[str] = Counter()
        self._sampler = standby or Sampler(network, now)
        self._counters, self._meters = self._sampler.counters, self._sampler.meters
        self._heard_s: dict[Node, float] = {}
        self._reading: dict[Node, Contents] = {}
        self._sweeps: deque[tuple[float, int, bool]] = deque()
        self._gather_s = TAKEOVER_GATHER_S if standby else GATHER_S
        self._gather_until_s = now + self._gather_s
        self._echo_s = max(ECHO_S, network.nodes / ECHOES_PER_S)
        self._next_echo_s = self._next_audit_s = now + self._echo_s
        self._audited = 0

    @property
    def next_sample_s(self) -> float:
        return self._counters.next_sample_s

    @property
    def switches(self) -> int:
        """How many are connected."""
        return len(self._heard_s)

    def tell(self, *inputs: Input) -> None:
        """The core takes them at its next step."""
        self._inputs += inputs

    def record(self, *rows: Row) -> None:
        self._rows += rows

    def take_rows(self) -> list[Row]:
        rows, self._rows = self._rows, []
        return rows

    def reconfigure(self) -> None:
        """The slices or the policies of the network's scenario have changed."""
        self.tell(ScenarioChanged())
        self.installer.set_fixed_rules(self.network)
        self._counters.choose_counters(self.network)

    def connected(self, node: Node, now: float) -> None:
        """A switch has connected, and has been sent `READ_CONTENTS`."""
        self._heard_s[node] = now
        self._gather_until_s = now + self._gather_s
        self._expect_contents(node, Contents())

    def disconnected(self, node: Node) -> None:
        self._heard_s.pop(node, None)
        self._reading.pop(node, None)
        self.installer.switches[node].forget()
        self.tell(SwitchStatus(node, is_silent=True))
        if node in self._meters:
            self._meters[node].forget()

    def receive(self, node: Node, message: Any, now: float) -> None:
        self._heard_s[node] = now
        kind = message.msg_type
        if kind == ofp.OFPT_BARRIER_REPLY:
            self.installer.confirm(node, message.xid)
        elif kind == ofp.OFPT_PORT_STATUS:
            self._note_port(node, message.desc, message.reason != ofp.OFPPR_DELETE)
        elif kind == ofp.OFPT_MULTIPART_REPLY:
            self._take_reply(node, message, now)
        elif kind == ofp.OFPT_ERROR:
            self.counts["openflow_errors"] += 1
            cause = ofp.ofp_error_to_jsondict(message.type, message.code or 0)
            LOG.error(
                "OpenFlow error from %s: %s, about %s",
                self.network.names[node],
                cause,
                message.data.hex(),
            )

    def decide(self, now: float) -> None:
        """Read the counters that are due, and take a step once the switches are known."""
        self._sampler.ask(now, self._heard_s, self.desired, self._out)
        if observation := self._counters.observation(now):
            self.tell(self.amend(observation))
        switches = self.installer.switches
        if self.desired is None:
            unknown = [node for node, switch in enumerate(switches) if not switch.known]
            if unknown and now < self._gather_until_s:
                return
            self.tell(*(SwitchStatus(node, is_silent=True) for node in unknown))
        self.step(now)

    def step(self, now: float) -> None:
        """Give the core what it has been told, and set the meters that it wants."""
        before, inputs, self._inputs = self.desired, self._inputs, []
        self.desired, rows = self._loop.step(now, inputs)
        self.record(*rows)
        if before is None or self.desired.meters_bps is not before.meters_bps:
            for (node, meters), rates_bps in zip(
                self._meters.items(), self.desired.meters_bps, strict=True
            ):
                meters.set_rates(rates_bps, self._out(node))

    def install(self, now: float) -> list[int]:
        """Work towards that state. Returns the switches that no longer answer, to hang up on."""
        if self.desired is None:
            return []
        switches = self.installer.switches
        self.installer.update(self.desired, now)
        while self._sweeps and self._sweeps[0][0] <= now and not self.installer.is_taking_over(now):
            _, node, only_entries = self._sweeps.popleft()
            if switches[node].known:
                switches[node].sweep(only_entries)
                # Its answer says that it has everything wanted so far, and no old entry.
                self.installer.send_barriers([node])
            if only_entries:
                self._sweeps.append((now + DRAIN_S, node, False))
        self._audit(now)
        return self._check_alive(now)

    def outgoing(self) -> Iterator[tuple[int, bytes]]:
        """All that is waiting for each switch, as one write."""
        touched = self.installer.touched
        while touched:
            out = self.installer.switches[node := touched.pop()].out
            if out:
                self.counts["messages"] += len(out)
                yield node, b"".join(out)
                out.clear()

    def _out(self, node: Node) -> list[bytes]:
        self.installer.touched.add(node)
        return self.installer.switches[node].out

    def _expect_contents(self, node: Node, contents: Contents) -> None:
        self._reading[node] = contents
        self.installer.switches[node].begin_reading()
        if node in self._meters:
            self._meters[node].begin_reading()

    def _note_port(self, node: Node, port: Any, exists: bool = True) -> None:
        is_down = port.state & ofp.OFPPS_LINK_DOWN or port.config & ofp.OFPPC_PORT_DOWN
        self.tell(PortStatus(Port(node, port.port_no), has_carrier=exists and not is_down))

    def _take_reply(self, node: Node, reply: Any, now: float) -> None:
        if reply.type == ofp.OFPMP_PORT_DESC:
            for port in reply.body:
                self._note_port(node, port)
        elif self._sampler.take(node, reply) or reply.xid:
            return  # Counters, or what another app in this process asked for.
        elif node in self._reading and gather(self._reading[node], reply):
            self._reconcile(node, self._reading.pop(node), now)

    def _reconcile(self, node: Node, contents: Contents, now: float) -> None:
        switch, out = self.installer.switches[node], self._out(node)
        audited, self._gather_until_s = switch.known, now + self._gather_s
        if node in self._meters:
            self._meters[node].reconcile(contents.meters, out)
        if (repaired := switch.reconcile(contents, now)) and audited:
            self.counts["repaired"] += repaired
            detail = f"{repaired} rules or groups were missing or changed"
            self.record(EventRow(now, "repair", self.network.names[node], detail))
        if not audited and self.network.roles.is_transit(node):
            self.installer.send_barriers([node])  # Routes may be waiting for this satellite.
        self.tell(SwitchStatus(node, is_silent=False))
        self._sweeps.append((now + DRAIN_S, node, True))

    def _audit(self, now: float) -> None:
        if now < self._next_audit_s:
            return
        node = self._audited = (self._audited + 1) % self.network.nodes
        switch = self.installer.switches[node]
        pause_s = max(AUDIT_S / self.network.nodes, len(switch.rules) / AUDIT_RULES_PER_S)
        self._next_audit_s = now + pause_s
        if switch.known and node not in self._reading:
            self._expect_contents(node, Contents(asked_s=now))
            self._out(node).append(READ_CONTENTS)

    def _check_alive(self, now: float) -> list[int]:
        if now < self._next_echo_s:
            return []
        # After a pause of our own, silence says nothing about the switches.
        paused = now > self._next_echo_s + self._echo_s
        self._next_echo_s = now + self._echo_s
        if paused:
            self._heard_s = dict.fromkeys(self._heard_s, now)
        for node, heard_s in self._heard_s.items():
            if now > heard_s + self._echo_s:
                self._out(node).append(_ECHO)
        return [node for node, heard_s in self._heard_s.items() if now > heard_s + 4 * self._echo_s]
