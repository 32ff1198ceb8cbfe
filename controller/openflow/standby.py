"""What a controller does while another is master: it reads the counters, and changes nothing."""

from collections import defaultdict, deque
from typing import Any

from controller.core.base import AHEAD_S
from controller.core.core import Core
from controller.openflow.connections import Connections
from controller.openflow.framework import ofp
from controller.openflow.sampler import Sampler
from skyslice.control.inputs import Observation
from skyslice.control.scope import Scope
from skyslice.geometry.nodes import Node
from skyslice.network import Network

#: More windows than can pass between a master's last and its successor's first.
_KEPT_WINDOWS = 8


class Standby:
    def __init__(self, network: Network, connections: Connections, now: float) -> None:
        self._network, self._connections = network, connections
        self.sampler = Sampler(network, now)
        #: The last windows, of which the master may leave some unjudged.
        self.observations: deque[Observation] = deque(maxlen=_KEPT_WINDOWS)

    @property
    def next_sample_s(self) -> float:
        return self.sampler.counters.next_sample_s

    def reconfigure(self) -> None:
        self.sampler.counters.choose_counters(self._network)

    def connected(self, node: Node) -> None:
        if meters := self.sampler.meters.get(node):
            meters.watch()

    def disconnected(self, node: Node) -> None:
        if meters := self.sampler.meters.get(node):
            meters.forget()

    def receive(self, node: Node, message: Any) -> None:
        if message.msg_type == ofp.OFPT_MULTIPART_REPLY:
            self.sampler.take(node, message)

    def step(self, now: float) -> bool:
        """Returns whether a window has ended."""
        out: dict[Node, list[bytes]] = defaultdict(list)
        self.sampler.ask(now, self._connections, None, out.__getitem__)
        self._connections.queue((node, b"".join(each)) for node, each in out.items() if each)
        if observation := self.sampler.counters.observation(now):
            self.observations.append(observation)
            self._network.plan.contacts(now, now + 2 * AHEAD_S)  # A takeover must not wait for it.
        return observation is not None


def rehearse(network: Network) -> None:
    """Plan once, for nobody, so that a takeover does not wait for kernels to load."""
    Core(network, Scope.everything(network)).update(0.0, [])
