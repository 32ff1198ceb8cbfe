"""Finds the runs that are up on this machine, and enters their hosts."""

import fcntl
import os
import shutil
import socket
import struct
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from skyslice.errors import InputError
from skyslice.protocol.run_socket import OpenHost, RunSocket

SOCKET_NAME = "run.sock"


def _home() -> Path:
    """Not under $TMPDIR: every shell must find it, and a socket's path holds only 107 bytes."""
    home = Path(f"/tmp/skyslice-{os.getuid()}")
    home.mkdir(mode=0o700, exist_ok=True)
    found = home.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise InputError(f"{home} is not a private folder of yours; remove it")
    return home


@contextmanager
def _locked(folder: Path, how: int = fcntl.LOCK_EX) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def runtime_folder(out: Path) -> Iterator[Path]:
    """A folder for a run's sockets, locked while it is up. Those of killed runs are swept away."""
    home = _home()
    with ExitStack() as stack:
        with _locked(home):
            for other in home.iterdir():
                with suppress(OSError), _locked(other, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(other)
            folder = Path(tempfile.mkdtemp(dir=home, prefix=""))
            stack.enter_context(_locked(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        (folder / "out").symlink_to(out)
        yield folder


def find_run(folder: Path | None) -> RunSocket:
    """Connect to the run with this folder, or to the only one that is up."""
    up = {}
    for path in _home().glob(f"*/{SOCKET_NAME}"):
        with suppress(OSError), RunSocket(path):
            up[path.with_name("out").resolve()] = path
    if folder is not None:
        up = {out: path for out, path in up.items() if out == folder.resolve()}
    if len(up) > 1:
        raise InputError(f"several runs are up; choose with --run: {', '.join(map(str, up))}")
    if not up:
        where = f" in {folder}" if folder else ""
        raise InputError(f"no run of yours is up{where}; start one with skyslice run or emulate")
    return RunSocket(up.popitem()[1])


def host_command(run: RunSocket, host: str, command: Sequence[str]) -> list[str]:
    """What to execute to run a command on a host or a terminal. It ends with the run."""
    pid = run.ask(OpenHost(host))
    credentials = run.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    sandbox, _, _ = struct.unpack("iii", credentials)
    shared = Path(f"/proc/{sandbox}/ns/user").samefile("/proc/self/ns/user")
    user = [] if shared else ["--user", "--preserve-credentials"]
    enter = ["nsenter", "--target", str(sandbox), *user, "--pid", "--mount"]
    return [*enter, "mnexec", "-a", str(pid), "env", "-C", str(Path.cwd()), "--", *command]
