"""Starts a Python process of ours that has a channel to its parent."""

import socket
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from skyslice.protocol.channel import Channel

#: The command under which a program is killed when the thread that started it ends.
DIES_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")
CHANNEL_OPTION = "--channel"


def start_child(
    module: str, *arguments: str, under: Sequence[str] = DIES_WITH_PARENT, **options: Any
) -> tuple[subprocess.Popen[bytes], Channel]:
    """Run a module, which takes the other end with `parent_channel`. `options` are Popen's.

    By default it has a session of its own: Ctrl-C is for the parent, which then ends it in order.
    """
    ours, theirs = socket.socketpair()
    with theirs:
        python = sys.executable, "-P", "-m", module, CHANNEL_OPTION, str(theirs.fileno())
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True} | options
        process = subprocess.Popen(
            [*under, *python, *arguments], pass_fds=[theirs.fileno()], **options
        )
    return process, Channel(ours)


def has_parent_channel() -> bool:
    return sys.argv[1:2] == [CHANNEL_OPTION]


def parent_channel() -> Channel:
    """In a process that `start_child` started. It takes its option off the command line."""
    descriptor = int(sys.argv[2])
    del sys.argv[1:3]
    return Channel.inherited(descriptor)
