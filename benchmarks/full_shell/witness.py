"""An os-ken app in our controller's process, which logs what only the controller can count."""

import json
from typing import Any

from os_ken.base import app_manager
from os_ken.lib import hub

MARK = "witness: "


class Witness(app_manager.OSKenApp):
    def start(self) -> None:
        super().start()
        hub.spawn(self._watch)

    def _watch(self) -> None:
        driver: Any = app_manager.lookup_service_brick("Skyslice").driver
        while True:
            hub.sleep(1)
            if session := driver.session:
                counts = {key: session.counts[key] for key in ("messages", "openflow_errors")}
                counts["barrier_timeouts"] = session.installer.missed_deadlines
                counts["switches"] = sum(each.known for each in session.installer.switches)
                counts["t_s"] = round(driver.identity.now(), 1)
                print(MARK + json.dumps(counts), flush=True)
