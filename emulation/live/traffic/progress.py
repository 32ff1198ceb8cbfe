"""What is known about one flow while it runs, and its rows for the record."""

import math
import socket
from dataclasses import dataclass

from emulation.live.traffic.tcp import TcpState, tcp_state
from skyslice.network import Network
from skyslice.record.rows import FlowRow, FlowSampleRow
from skyslice.workload.flow import STALL_S, Flow


@dataclass
class Progress:
    number: int
    flow: Flow
    start_s: float
    end_s: float = math.inf
    completed: bool = False
    sent_bytes: int = 0
    received_bytes: int = 0
    #: A TCP sender's socket, while it is open.
    connection: socket.socket | None = None

    def __post_init__(self) -> None:
        self._sampled_s = self._heard_s = self.start_s
        self._sampled_bytes = self._sampled_retransmissions = 0
        self._stalled_s = 0.0
        #: A TCP sender's state as it closed, and whether a sample has shown that yet.
        self._closing: TcpState | None = None
        self._is_closing_sampled = False

    def receive(self, size: int, now: float) -> None:
        self.received_bytes += size
        self._end_silence(now)

    def close(self, now: float, header_bytes: int) -> None:
        """The sender stops. `header_bytes` is what it sent before its payload."""
        self.end_s = min(self.end_s, now)
        if self.connection:
            self._end_silence(now)
            self._closing, self.connection = tcp_state(self.connection), None
            left_host = max(0, self._closing.sent_bytes - header_bytes)
            self.sent_bytes = int(min(left_host, self.flow.size_bytes))

    def sample(self, now: float) -> FlowSampleRow | None:
        """What has happened since the last sample, unless the flow is over and nothing has."""
        closing = None if self._is_closing_sampled else self._closing
        state = tcp_state(self.connection) if self.connection else closing
        bits = 8 * (self.received_bytes - self._sampled_bytes)
        if not (state or bits or math.isinf(self.end_s)):
            return None
        head = now, self.number, bits / max(now - self._sampled_s, 1e-6)
        self._sampled_s, self._sampled_bytes = now, self.received_bytes
        self._is_closing_sampled = self._closing is not None
        if not state:
            return FlowSampleRow(*head)
        resent = state.retransmissions - self._sampled_retransmissions
        self._sampled_retransmissions = state.retransmissions
        return FlowSampleRow(*head, state.window_bytes, state.rtt_ms, resent)

    def row(self, network: Network, now: float) -> FlowRow:
        flow, tcp = self.flow, self._closing
        return FlowRow(
            self.number,
            *network.pair_names(flow.pair),
            protocol=flow.protocol,
            start_s=self.start_s,
            end_s=min(self.end_s, now),
            completed=self.completed,
            sent_bytes=self.sent_bytes,
            received_bytes=self.received_bytes,
            sent_segments=tcp.sent_segments if tcp else None,
            lost_segments=tcp.lost_segments if tcp else None,
            stalled_s=self._stalled_s if tcp else None,
            source_terminal=flow.source_terminal + 1,
            destination_terminal=flow.destination_terminal + 1,
        )

    def _end_silence(self, now: float) -> None:
        """A long silence was a stall if the sender was timing out, and not merely pacing."""
        silent_s, self._heard_s = now - self._heard_s, now
        if silent_s > STALL_S and self.connection and tcp_state(self.connection).is_timing_out:
            self._stalled_s += silent_s
