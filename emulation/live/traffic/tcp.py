"""Reads and sets what the kernel knows about a TCP connection."""

import socket
import struct
from typing import Any, NamedTuple

import numpy as np

_SO_MAX_PACING_RATE = 47
#: The fields of `struct tcp_info` that are read, and their offsets.
_FIELDS: Any = {
    "retransmits": ("u1", 2),
    "snd_mss": ("u4", 16),
    "rtt": ("u4", 68),
    "snd_cwnd": ("u4", 80),
    "total_retrans": ("u4", 100),
    "data_segs_out": ("u4", 156),
    "bytes_sent": ("u8", 200),
    "bytes_retrans": ("u8", 208),
    "dsack_dups": ("u4", 216),
}
_INFO = np.dtype(_FIELDS)
#: The payload of a full frame, with timestamps.
_PAYLOAD_SHARE = 1448 / 1514


class TcpState(NamedTuple):
    window_bytes: int
    #: None until the other end has answered.
    rtt_ms: float | None
    retransmissions: int
    #: Those of them that were needed: the receiver has not said that it had the segment already.
    lost_segments: int
    sent_segments: int
    #: Payload that has left the host, each byte counted once.
    sent_bytes: int
    #: Whether its last segment timed out, and nothing has been acknowledged since.
    is_timing_out: bool


def tcp_state(sock: socket.socket) -> TcpState:
    data = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _INFO.itemsize)
    info = dict(zip(_FIELDS, np.frombuffer(data, _INFO).item(), strict=True))
    lost = max(0, info["total_retrans"] - info["dsack_dups"])
    return TcpState(
        window_bytes=info["snd_cwnd"] * info["snd_mss"],
        rtt_ms=info["rtt"] / 1000 or None,
        retransmissions=info["total_retrans"],
        lost_segments=lost,
        # A handshake that is sent again is a lost segment, but not one with data.
        sent_segments=max(info["data_segs_out"], lost),
        sent_bytes=info["bytes_sent"] - info["bytes_retrans"],
        is_timing_out=info["retransmits"] > 0,
    )


def limit_rate(sock: socket.socket, rate_bps: float) -> None:
    """Have the kernel pace the connection at no more than this, headers included."""
    bytes_per_s = max(1, round(rate_bps / 8 * _PAYLOAD_SHARE))
    sock.setsockopt(socket.SOL_SOCKET, _SO_MAX_PACING_RATE, struct.pack("Q", bytes_per_s))
