"""The Linux socket calls that Python's `socket` module has no names for."""

import ctypes
import fcntl
import os
import socket
import struct
from contextlib import suppress
from pathlib import Path

ETH_P_ALL = 3
SO_NO_CHECK, SO_TIMESTAMPNS = 11, 35
_SO_RCVBUFFORCE, _SO_MEMINFO, _PIDFD_GETFD = 33, 55, 438
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def enlarge_buffer(sock: socket.socket, size: int) -> None:
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, size)
    with suppress(PermissionError):  # Only real root may pass the machine's limit.
        sock.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, size)


def dropped_packets(sock: socket.socket) -> int:
    """How many packets found the socket's buffer full."""
    return struct.unpack("9I", sock.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, 36))[8]


def set_interface_up(sock: socket.socket, name: str, up: bool) -> None:
    """In the socket's namespace. It takes a fraction of the time that starting `ip` would."""
    fcntl.ioctl(sock, _SIOCSIFFLAGS, struct.pack("16sH22x", name.encode(), _IFF_UP * up))


def borrow_packet_sockets(pid: int) -> list[socket.socket]:
    """Our own handles on a child's packet sockets."""
    rows = Path(f"/proc/{pid}/net/packet").read_text().splitlines()[1:]
    wanted = {f"socket:[{row.split()[-1]}]" for row in rows}
    process, found = os.pidfd_open(pid), []
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # It may close others while we look.
            if str(entry.readlink()) in wanted:
                found.append(ctypes.CDLL(None).syscall(_PIDFD_GETFD, process, int(entry.name), 0))
    os.close(process)
    return [socket.socket(fileno=descriptor) for descriptor in found if descriptor >= 0]


def receive_stamped(sock: socket.socket) -> tuple[bytes, float]:
    """A datagram, and the Unix time at which the kernel had it. Needs `SO_TIMESTAMPNS`."""
    data, ancillary, _, _ = sock.recvmsg(2048, 64)
    seconds, nanoseconds = struct.unpack("qq", ancillary[0][2])
    return data, seconds + nanoseconds / 1e9


def is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as peer:
        return not peer.connect_ex(str(path))
