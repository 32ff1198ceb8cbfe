"""The dashboard's dealings with the controller: is it well, and requests to pass on to it."""

import http.client
import json
from contextlib import closing
from typing import Any, NamedTuple

from controller.api import web
from emulation.live.launch import Emulation

#: A controller whose loop has not turned for this long is taken to hang.
HUNG_S = 3.0


class Reply(NamedTuple):
    status: int
    content_type: str
    body: bytes


def ask_controller(
    emulation: Emulation, method: str, address: str, body: bytes = b"", timeout_s: float = HUNG_S
) -> Reply:
    """The master is asked. Raises OSError or HTTPException if it does not answer."""
    access = json.loads((emulation.runtime / web.ACCESS_FILE).read_text())
    with closing(http.client.HTTPConnection(web.LOOPBACK, access["port"], timeout_s)) as api:
        # Reads need no token, so none is lent to them.
        changes = method not in ("GET", "HEAD")
        headers = {"Authorization": f"Bearer {access['token']}"} if changes else {}
        api.request(method, address, body, headers)
        reply = api.getresponse()
        return Reply(reply.status, reply.headers["Content-Type"], reply.read())


def controller_health(emulation: Emulation) -> dict[str, Any]:
    """As `/healthz` gives it, or with the `status` "dead", "hung", "foreign" or "none"."""
    if not emulation.relays:
        return {"status": "none"}
    try:
        reply = ask_controller(emulation, "GET", "/healthz")
    except FileNotFoundError:
        return {"status": "foreign" if any(each.taken for each in emulation.relays) else "dead"}
    except TimeoutError:
        return {"status": "hung"}
    except (OSError, http.client.HTTPException):
        return {"status": "dead"}
    return json.loads(reply.body) if reply.status == http.client.OK else {"status": "hung"}
