"""The Ryu app: `ryu-manager controller/app.py`, with the scenario in $SKYSLICE_SCENARIO.

Ryu loads this file as the top-level module `app`, so its imports are absolute, and it finds only
an app class that is defined here.
"""

import logging
import os
from typing import Any

from controller.api.service import Api
from controller.checks import check_network
from controller.openflow import framework
from controller.openflow.driver import FIRST_QUESTIONS, Driver
from controller.openflow.framework import events, handler
from skyslice.control.names import STANDBY_VARIABLE
from skyslice.control.sites import controller_nodes
from skyslice.errors import InputError, blaming
from skyslice.garbage import collect_seldom
from skyslice.network import Network
from skyslice.scenario import load_scenario
from skyslice.surveys.corridor import for_live

_MESSAGES = [
    events.EventOFPBarrierReply,
    events.EventOFPDescStatsReply,
    events.EventOFPEchoReply,
    events.EventOFPErrorMsg,
    events.EventOFPFlowStatsReply,
    events.EventOFPGroupDescStatsReply,
    events.EventOFPMeterConfigStatsReply,
    events.EventOFPMeterStatsReply,
    events.EventOFPPortDescStatsReply,
    events.EventOFPPortStatsReply,
    events.EventOFPPortStatus,
    events.EventOFPQueueStatsReply,
    events.EventOFPRoleReply,
]


def _rank(network: Network) -> int:
    if not (name := os.environ.get(STANDBY_VARIABLE)):
        return 0
    _, *standbys = controller_nodes(network)
    if (node := network.node(name, STANDBY_VARIABLE)) not in standbys:
        raise InputError(f"{STANDBY_VARIABLE}: {name} is not among control.standbys")
    return 1 + standbys.index(node)


class Skyslice(framework.App):
    OFP_VERSIONS = (framework.ofp.OFP_VERSION,)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        framework.listen_safely()
        framework.patch_connections()
        framework.ask_with_features(FIRST_QUESTIONS)
        source = os.environ.get("SKYSLICE_SCENARIO") or "default"
        scenario = load_scenario(source)
        with blaming(source):
            scenario.control.require_controller("ryu-manager")
            network = for_live(Network(scenario))
            check_network(network)
            self.driver = Driver(network, _rank(network))
        self.api = Api(self.driver, framework.hub)
        self.logger.info("scenario %s: waiting for %d switches", source, network.nodes)

    def start(self) -> None:
        super().start()
        collect_seldom()
        framework.hub.spawn(self._drive)

    def close(self) -> None:
        self.api.close()
        self.driver.stop()

    def _drive(self) -> None:
        try:
            self.driver.run()
        except Exception:
            # The framework would carry on without us. The switches hold a minute of routes.
            logging.getLogger("skyslice").exception("the controller has failed")
            os._exit(1)

    @handler.set_ev_cls(events.EventOFPStateChange, handler.DEAD_DISPATCHER)
    def _gone(self, event: Any) -> None:
        self.driver.switch_gone(event.datapath)

    @handler.set_ev_cls(_MESSAGES, [handler.CONFIG_DISPATCHER, handler.MAIN_DISPATCHER])
    def _message(self, event: Any) -> None:
        self.driver.message(event.msg)
