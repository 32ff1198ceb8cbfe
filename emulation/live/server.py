"""Serves the run socket."""

import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from skyslice.errors import InputError
from skyslice.protocol.channel import Channel, Failed
from skyslice.protocol.controller_requests import AnyRequest
from skyslice.protocol.run_socket import Reply


def serve(path: Path, answer: Callable[[AnyRequest], object]) -> None:
    """Answer each client in a thread of its own, until the process ends."""

    class Client(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            channel = Channel(self.request)
            with suppress(OSError):
                while True:
                    try:
                        channel.send(Reply(answer(channel.receive(AnyRequest))))
                    except InputError as error:
                        channel.send(Failed.of(error))
                    except msgspec.DecodeError as error:
                        channel.send(Failed(f"not a request that this run knows: {error}"))

    server = socketserver.ThreadingUnixStreamServer(str(path), Client)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[60], daemon=True).start()
