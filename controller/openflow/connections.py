"""The switches' connections, and the bytes that wait for them."""

from collections.abc import Iterable, Iterator
from typing import Any

from controller.openflow.framework import hub
from skyslice.geometry.nodes import Node

#: A switch that has this much waiting for it has stalled.
_MOST_UNSENT_BYTES = 32 << 20
#: Sending blocks once the framework has 16 writes queued for a switch.
_MOST_QUEUED = 8


class Connections:
    def __init__(self) -> None:
        self._datapaths: dict[Node, Any] = {}
        self._unsent: dict[Node, bytes] = {}

    def __len__(self) -> int:
        return len(self._datapaths)

    def __iter__(self) -> Iterator[Node]:
        return iter(list(self._datapaths))

    def __contains__(self, node: object) -> bool:
        return node in self._datapaths

    def is_current(self, node: Node, datapath: Any) -> bool:
        return self._datapaths.get(node) is datapath

    def add(self, node: Node, datapath: Any) -> None:
        self._datapaths[node] = datapath

    def close(self, node: Node) -> None:
        # Closing tells the framework's handlers, which may be waiting on a full queue.
        hub.spawn(self._datapaths.pop(node).close)
        self._unsent.pop(node, None)

    def queue(self, writes: Iterable[tuple[Node, bytes]]) -> None:
        for node, data in writes:
            if node in self._datapaths:
                self._unsent[node] = self._unsent.get(node, b"") + data

    def flush(self) -> list[Node]:
        """Send what the switches have room for. Returns those that have stalled or gone."""
        lost = []
        for node, data in list(self._unsent.items()):
            if self.send_if_room(node, data):
                del self._unsent[node]
            elif self._datapaths[node].send_q is None or len(data) > _MOST_UNSENT_BYTES:
                lost.append(node)
        return lost

    def send_if_room(self, node: Node, data: bytes) -> bool:
        """Ahead of what is queued. Any thread may call it."""
        datapath = self._datapaths.get(node)
        queue = datapath and datapath.send_q
        if datapath and queue is not None and queue.qsize() < _MOST_QUEUED:
            datapath.send(data)
            return True
        return False
