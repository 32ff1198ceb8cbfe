"""Reads and sets what the kernel knows about a TCP connection."""

import socket
import struct
from typing import NamedTuple

_SO_MAX_PACING_RATE = 47
#: From `struct tcp_info`: snd_mss, rtt in µs, snd_cwnd and total_retrans.
_INFO = struct.Struct("16xI48xI8xI16xI")
#: The payload of a full frame, with timestamps.
_PAYLOAD_SHARE = 1448 / 1514


class TcpState(NamedTuple):
    window_bytes: int
    #: None until the other end has answered.
    rtt_ms: float | None
    retransmissions: int


def tcp_state(sock: socket.socket) -> TcpState:
    info = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _INFO.size)
    segment_bytes, rtt_us, window, retransmissions = _INFO.unpack(info)
    return TcpState(window * segment_bytes, rtt_us / 1000 or None, retransmissions)


def limit_rate(sock: socket.socket, rate_bps: float) -> None:
    """Have the kernel pace the connection at no more than this, headers included."""
    bytes_per_s = max(1, round(rate_bps / 8 * _PAYLOAD_SHARE))
    sock.setsockopt(socket.SOL_SOCKET, _SO_MAX_PACING_RATE, struct.pack("Q", bytes_per_s))
