"""Serves the run socket."""

import json
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from skyslice.errors import InputError
from skyslice.messages import Message


def serve(path: Path, answer: Callable[[Message], object]) -> None:
    """Answer each client in a thread of its own, until the process ends."""

    class Client(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with suppress(OSError):
                for line in self.rfile:
                    try:
                        reply = {"result": answer(Message.decode(line))}
                    except InputError as error:
                        reply = {"error": str(error)}
                    except (ValueError, KeyError, TypeError) as error:
                        reply = {"error": f"not a request that this run knows: {error!r}"}
                    self.wfile.write(json.dumps(reply).encode() + b"\n")

    server = socketserver.ThreadingUnixStreamServer(str(path), Client)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[60], daemon=True).start()
