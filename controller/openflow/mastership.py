"""Holds an election in OpenFlow's role messages."""

import time
from enum import Enum, auto
from typing import Any

from controller.election import Election
from controller.openflow.connections import Connections
from controller.openflow.encoding import serialise
from controller.openflow.framework import PROTOCOL, hub, ofp, parser
from controller.openflow.reading import READ_CONTENTS
from skyslice.geometry.nodes import Node
from skyslice.network import Network

BEAT_S, POLL_S = 0.1, 0.04
#: The first so many stations are the witnesses. Unlike satellites, they never lose their memory.
WITNESSES = 3
#: A master whose loop has not turned for this long stops beating. Switches hold a minute of routes.
_HUNG_S = 30.0
_POLL = serialise(parser.OFPRoleRequest(PROTOCOL, ofp.OFPCR_ROLE_NOCHANGE, 0))
_REFUSALS = (
    (ofp.OFPET_ROLE_REQUEST_FAILED, ofp.OFPRRFC_STALE),
    (ofp.OFPET_BAD_REQUEST, ofp.OFPBRC_IS_SLAVE),
)


class Verdict(Enum):
    #: The switch obeys this controller from now on, and its contents follow.
    ACCEPTED = auto()
    #: The switch has a later master.
    REFUSED = auto()


def is_about_roles(message: Any) -> bool:
    if message.msg_type == ofp.OFPT_ERROR:
        return (message.type, message.code) in _REFUSALS
    return bool(message.msg_type == ofp.OFPT_ROLE_REPLY)


class Mastership:
    """A new connection may write whatever its role, so none must until a switch has accepted it."""

    def __init__(self, network: Network, rank: int, connections: Connections) -> None:
        self._election, self._connections = Election(rank), connections
        self._witnesses = network.station_nodes[:WITNESSES].tolist()
        self._accepted: set[Node] = set()
        self._poll_s = self._turned_s = time.monotonic()
        self._is_open = True
        hub.spawn(self._beat)

    @property
    def epoch(self) -> int | None:
        return self._election.epoch

    def connected(self, node: Node) -> None:
        if self.epoch:
            self._connections.queue([(node, self._claim() + READ_CONTENTS)])

    def disconnected(self, node: Node) -> None:
        self._accepted.discard(node)

    def step(self) -> None:
        """Call it at each turn of the controller's loop."""
        now = self._turned_s = time.monotonic()
        if self.epoch:
            return
        if self._election.is_master_silent(now):
            self._election.claim()
            for node in self._connections:
                self.connected(node)
        elif now >= self._poll_s:
            self._poll_s = now + POLL_S
            for node in self._witnesses:
                self._connections.send_if_room(node, _POLL)

    def take(self, node: Node, message: Any) -> Verdict | None:
        """For a message about roles."""
        if message.msg_type == ofp.OFPT_ERROR:
            return Verdict.REFUSED
        if not self.epoch:
            self._election.hear(node, message.generation_id, time.monotonic())
        elif message.role == ofp.OFPCR_ROLE_MASTER and node not in self._accepted:
            self._accepted.add(node)
            return Verdict.ACCEPTED
        return None

    def resign(self) -> None:
        """Close every connection after it, so that no answer to the old claim comes."""
        self._accepted.clear()
        self._election.resign()

    def close(self) -> None:
        self._is_open = False

    def _claim(self) -> bytes:
        generation = self._election.next_generation()
        return serialise(parser.OFPRoleRequest(PROTOCOL, ofp.OFPCR_ROLE_MASTER, generation))

    def _beat(self) -> None:
        """In a thread of its own, as one turn of the loop may take longer than standbys wait."""
        while self._is_open:
            for node in self._witnesses if time.monotonic() < self._turned_s + _HUNG_S else ():
                if node in self._accepted:
                    self._connections.send_if_room(node, self._claim())
            hub.sleep(BEAT_S)
