"""Registers QLCC with the kernel for the length of a run."""

import errno
import os
import secrets
import socket
import struct
import time
from contextlib import ExitStack
from ipaddress import IPv4Address
from pathlib import Path
from typing import Self

import numpy as np

from emulation.congestion import libbpf
from emulation.congestion.build import INSTALL, NAME_PLACEHOLDER, compiled_object, kernel_version
from policies.congestion import REGISTRY
from policies.congestion.layout import SENDER
from policies.congestion.tables import load_control
from policies.registry import Policy
from skyslice.errors import InputError, suggest

_FIRST = bytes(4)
_CAP_SYS_ADMIN = 21
_AVAILABLE = Path("/proc/sys/net/ipv4/tcp_available_congestion_control")


def check_available(name: str) -> None:
    """Raise an InputError unless sockets here can use QLCC, or that algorithm of the kernel's."""
    if name in REGISTRY.builtin:
        _check_bpf()
        compiled_object()
        return
    # Asking for an algorithm loads its module, which reading the list would not.
    with socket.socket() as probe:
        try:
            probe.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, name.encode())
        except OSError as error:
            if error.errno == errno.EPERM:
                raise InputError(
                    f"congestion control {name!r} is restricted; run with sudo, or add it to "
                    "net.ipv4.tcp_allowed_congestion_control"
                ) from None
    if name not in (known := _AVAILABLE.read_text().split()):
        raise InputError(
            f"the kernel has no congestion control {name!r}; {suggest(name, ['qlcc', *known])} "
            "(load your own with modprobe or `bpftool struct_ops register`)"
        )


def _check_bpf() -> None:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    # The root of a user namespace has every capability, but none of them counts for BPF.
    first_namespace = Path("/proc/self/uid_map").read_text().split() == ["0", "0", "4294967295"]
    if not (first_namespace and int(status["CapEff"], 16) >> _CAP_SYS_ADMIN & 1):
        raise InputError(
            "qlcc loads a BPF program into the kernel, which needs real root; "
            "run with sudo, or choose another congestion control, such as cubic"
        )
    if kernel_version() < (6, 4) or not Path("/sys/kernel/btf/vmlinux").exists():
        raise InputError(
            "qlcc needs Linux 6.4 or later, built with CONFIG_DEBUG_INFO_BTF; "
            f"this is {os.uname().release}. Choose another congestion control, such as cubic"
        )
    try:
        libbpf.library()
    except OSError:
        raise InputError(f"qlcc needs libbpf 1, which is missing; {INSTALL}") from None


class KernelQlcc:
    """While entered, any socket or route on the machine can choose the algorithm `name`.

    `table` is a policy in `policies.congestion.REGISTRY`, or a file from `skyslice train qlcc`.
    """

    def __init__(self, table: Policy = "qlcc") -> None:
        self.name = f"qlcc_{secrets.token_hex(5)}"
        self._policy = load_control(table).record()
        #: From the monotonic clock to the time of day, on which senders go.
        self._offset_us = (time.time_ns() - time.monotonic_ns()) // 1000

    def __enter__(self) -> Self:
        _check_bpf()
        elf = compiled_object().replace(NAME_PLACEHOLDER.encode(), self.name.encode())
        with ExitStack() as cleanup:
            try:
                self._program = libbpf.Program(elf, "qlcc", cleanup)
                self._program.write("policy", _FIRST, self._policy.tobytes())
                self._program.write("clock", _FIRST, struct.pack("q", self._offset_us))
                self._program.register()
            except OSError as error:
                raise InputError(
                    f"the kernel refused qlcc's BPF program ({error.strerror}); "
                    "choose another congestion control, such as cubic"
                ) from None
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        # Its pointers are freed: a late hint must fail in Python, not in libbpf.
        del self._program

    def hint(self, address: str, in_s: float = 0.0) -> None:
        """Say that this host hands over now, or soon. Its flows then measure their paths again."""
        at_us = round(1e6 * (time.monotonic() + in_s)) + self._offset_us
        self._program.write("hints", IPv4Address(address).packed, struct.pack("q", at_us))

    def sender(self, connection: socket.socket) -> np.void:
        """A copy of what the sender of a connection knows (see `layout.SENDER`)."""
        key = struct.pack("i", connection.fileno())
        return np.frombuffer(self._program.read("senders", key, SENDER.itemsize), SENDER)[0]

    def step(self, sender: np.void, ack: np.void) -> np.void:
        """What the kernel's code makes of a sender after one acknowledgement."""
        given = sender.tobytes() + ack.tobytes()
        self._program.write("steps", _FIRST, given)
        self._program.run("step")
        return np.frombuffer(self._program.read("steps", _FIRST, len(given)), SENDER, 1)[0]
