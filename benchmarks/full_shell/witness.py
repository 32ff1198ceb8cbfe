"""A Ryu app that runs beside Skyslice's, and logs what only the controller can count."""

import json
from typing import Any

from controller.openflow import framework

MARK = "witness: "


class Witness(framework.App):
    def start(self) -> None:
        super().start()
        framework.hub.spawn(self._watch)

    def _watch(self) -> None:
        driver: Any = framework.app_manager.lookup_service_brick("Skyslice").driver
        while True:
            framework.hub.sleep(1)
            if session := driver.session:
                counts = {key: session.counts[key] for key in ("messages", "openflow_errors")}
                counts["barrier_timeouts"] = session.installer.missed_deadlines
                counts["switches"] = sum(each.known for each in session.installer.switches)
                counts["t_s"] = round(driver.identity.now(), 1)
                print(MARK + json.dumps(counts), flush=True)
