"""What the API and the dashboard share: a loopback server, and its rules about who may do what."""

import json
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound, RequestEntityTooLarge
from werkzeug.routing import BaseConverter
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler

from skyslice.errors import InputError

#: Beside the run socket: the API's port and token, for its owner's eyes only.
ACCESS_FILE = "api.json"
MAX_BODY_BYTES = 1 << 20
LOOPBACK = "127.0.0.1"
_LOOPBACK_NAMES = LOOPBACK, "localhost", "::1"
_LEAST_TOKEN = 8


def choose_token() -> str:
    token = os.environ.get("SKYSLICE_TOKEN") or secrets.token_urlsafe(18)
    if len(token) < _LEAST_TOKEN or not all("!" <= each <= "~" for each in token):
        raise InputError(
            f"SKYSLICE_TOKEN: use {_LEAST_TOKEN} or more ASCII characters, without spaces"
        )
    return token


def choose_port(variable: str) -> int:
    """The port that an environment variable names, or else 0 for any that is free."""
    text = os.environ.get(variable) or "0"
    if not text.isdecimal() or int(text) > 65_535:
        raise InputError(f"{variable}={text}: give a port from 1 to 65535, or leave it unset")
    return int(text)


class _Name(BaseConverter):
    """The rest of a path. A name may hold slashes and line ends."""

    regex = r"[\s\S]+"
    part_isolating = False


def guarded_app(token: str) -> Flask:
    """An app that anyone on this machine may read, and only the token's holder may change."""
    app = Flask(__name__, static_folder=None)
    # A chunked body is cut off at the limit without an error; the spare byte shows that it was.
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES + 1
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.url_map.converters["name"] = _Name
    app.url_map.merge_slashes = False
    app.before_request(lambda: _admit(token))
    app.after_request(_protect)
    app.register_error_handler(InputError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(HTTPException, _explain)
    return app


def _admit(token: str) -> None:
    # A foreign site can point its own name at loopback, and would then count as our origin.
    if urlsplit(f"//{request.host}").hostname not in _LOOPBACK_NAMES:
        abort(403, "the Host header must be 127.0.0.1 or localhost")
    if request.method in ("GET", "HEAD"):
        return
    if request.origin not in (None, f"http://{request.host}"):
        abort(403, "a page from another origin may not make changes")
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode(), token.encode()):
        abort(401, "a change needs the run's token: send Authorization: Bearer TOKEN")


def _protect(response: Response) -> Response:
    response.headers["Cache-Control"] = "no-store"
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["X-Frame-Options"] = "DENY"
    if response.status_code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _explain(error: HTTPException) -> tuple[dict[str, Any], int, dict[str, str]]:
    cause, headers = error.description, {}
    if isinstance(error, RequestEntityTooLarge):
        cause = f"the body is too large; the limit is {MAX_BODY_BYTES} bytes"
    elif isinstance(error, MethodNotAllowed):
        headers["Allow"] = ", ".join(sorted(error.valid_methods or ()))
        cause = f"{request.method} is not allowed here; use {headers['Allow']}"
    elif isinstance(error, NotFound) and request.url_rule is None:
        cause = f"there is no {request.path:.100}; GET /api lists what there is"
    return {"error": cause}, error.code or 500, headers


def body_bytes() -> bytes:
    if len(data := request.get_data()) > MAX_BODY_BYTES:
        abort(413)
    return data


def json_body() -> dict[str, Any]:
    """The request's body, whatever type it claims to be: the token has vouched for the sender."""
    data = body_bytes()
    try:
        table = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not JSON: {error}") from None
    if not isinstance(table, dict):
        raise InputError("the body must be a JSON object")
    return table


class _Handler(WSGIRequestHandler):
    #: Seconds of silence after which a client is hung up on.
    timeout = 10

    def log(self, *_: Any) -> None:
        pass


class Server:
    """Serves an app on loopback. `spawn(function, *arguments)` starts each of its threads."""

    def __init__(self, app: Flask, port: int, spawn: Callable[..., object]) -> None:
        try:
            with socket.create_server((LOOPBACK, port)) as listener:
                self._server = BaseWSGIServer(LOOPBACK, port, app, _Handler, fd=listener.fileno())
        except OSError as error:
            raise InputError(
                f"cannot listen on {LOOPBACK}:{port}: {os.strerror(error.errno or 0)}; "
                "stop what is there, or choose another port"
            ) from None
        self.port: int = self._server.socket.getsockname()[1]
        self.address = f"http://{LOOPBACK}:{self.port}"
        self._spawn, self._open = spawn, True
        spawn(self._accept)

    def close(self) -> None:
        self._open = False
        self._server.socket.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        # Not `serve_forever`, whose selector would block all of Ryu's green threads.
        with self._server.socket as listener:
            while self._open:
                with suppress(OSError):
                    self._spawn(self._answer, *listener.accept())

    def _answer(self, connection: socket.socket, client: Any) -> None:
        with connection, suppress(OSError):
            self._server.finish_request(connection, client)
