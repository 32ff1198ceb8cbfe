"""Runs the API beside the driver, and tells each run's dashboard how to reach the master's."""

import json
import logging
import os
import tempfile
from pathlib import Path
from typing import Any

from controller.api import web
from controller.api.routes import api_app
from controller.openflow.driver import Driver

LOG = logging.getLogger("skyslice")
_LOOK_S = 0.1


class Api:
    """Its threads come from the framework's `hub`, so they are green where Ryu's are."""

    def __init__(self, driver: Driver, hub: Any) -> None:
        self._driver, self._hub = driver, hub
        self._token = web.choose_token()
        self._published: Path | None = None
        self._open = True
        app = api_app(driver, self._token, hub.Semaphore())
        self._server = web.Server(app, web.choose_port("SKYSLICE_API_PORT"), hub.spawn)
        LOG.info("the API is at %s/api", self._server.address)
        hub.spawn(self._follow_runs)

    def close(self) -> None:
        self._open = False
        self._server.close()
        if self._published and not self._driver.is_standby:
            self._published.unlink(missing_ok=True)

    def _follow_runs(self) -> None:
        known = None
        while self._open:
            identity, session = self._driver.identity, self._driver.session
            if identity and session and session is not known:
                known = session
                try:
                    self._publish(Path(identity.socket))
                except OSError as error:
                    LOG.info("the run's dashboard cannot be told about the API: %s", error)
            self._hub.sleep(_LOOK_S)

    def _publish(self, socket: Path) -> None:
        # A switch names the path, so the token goes only to a private folder of our own.
        found = socket.parent.stat()
        if found.st_uid != os.getuid() or found.st_mode & 0o077 or not socket.is_socket():
            raise PermissionError(f"{socket} is not a run of this user's")
        with tempfile.NamedTemporaryFile("w", dir=socket.parent, delete=False) as draft:
            json.dump({"port": self._server.port, "token": self._token}, draft)
        self._published = Path(draft.name).replace(socket.with_name(web.ACCESS_FILE))
