"""Works inside another process's network namespace, and configures interfaces there."""

import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from skyslice.errors import RunError

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


@contextmanager
def inside(pid: int) -> Iterator[None]:
    """Move this thread to a process's network. Sockets and children made here stay there."""
    with (
        Path("/proc/thread-self/ns/net").open() as home,
        Path(f"/proc/{pid}/ns/net").open() as away,
    ):
        _join(away.fileno())
        try:
            yield
        finally:
            _join(home.fileno())


def _join(descriptor: int) -> None:
    if _libc.setns(descriptor, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def call(*command: str, script: str = "") -> str:
    """Run a program to its end and return what it printed."""
    done = subprocess.run(command, input=script, text=True, capture_output=True)
    if done.returncode:
        raise RunError(f"{command[0]} failed: {done.stderr.strip() or done.returncode}")
    return done.stdout


def ip(commands: Iterable[str], *options: str) -> None:
    """Run `ip` commands, all in one process, in this thread's namespace."""
    call("ip", *options, "-batch", "-", script="".join(f"{command}\n" for command in commands))


def sysctl(settings: Mapping[str, object]) -> None:
    """Set keys under `net.` in this thread's namespace. A kernel may lack some, such as IPv6's."""
    for key, value in settings.items():
        if (path := Path("/proc/sys/net", key.replace(".", "/"))).exists():
            path.write_text(str(value))


def silence() -> None:
    """Keep this namespace's interfaces from sending IPv6's unasked-for frames."""
    sysctl({"ipv6.conf.all.disable_ipv6": 1, "ipv6.conf.default.disable_ipv6": 1})


def kill_programs(pid: int) -> None:
    """Kill every other process in this one's network."""
    network = Path(f"/proc/{pid}/ns/net").readlink()
    while found := set(_processes_in(network)) - {pid, os.getpid()}:
        for each in found:
            with suppress(ProcessLookupError):
                os.kill(each, signal.SIGKILL)
        time.sleep(0.005)


def _processes_in(network: Path) -> Iterator[int]:
    for folder in Path("/proc").iterdir():
        with suppress(OSError):  # It has ended.
            if folder.name.isdecimal() and (folder / "ns" / "net").readlink() == network:
                yield int(folder.name)
