"""Which switches a controller takes: those of one run, of its own scenario."""

import logging

from controller.openflow.framework import hub
from controller.runlink import RunLink
from skyslice.addresses import datapath_id
from skyslice.clock import RunIdentity
from skyslice.geometry.nodes import Node
from skyslice.network import Network

LOG = logging.getLogger("skyslice")


class Admission:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._refused: set[str] = set()

    def run_of(
        self, node: Node, description: str, busy_with: RunIdentity | None
    ) -> RunIdentity | None:
        """The run that a switch belongs to, or None if it is refused. Each run is told why once."""
        try:
            identity = RunIdentity.parse(description)
        except ValueError:
            self._refuse(
                description, f"switch {datapath_id(node)} is not part of a Skyslice network"
            )
            return None
        if identity.fingerprint != self._network.fingerprint or not 0 <= node < self._network.nodes:
            reason = (
                "the controller has another scenario than the network: their constellations, "
                "stations, handovers, slices or standbys differ; "
                "set SKYSLICE_SCENARIO to the network's"
            )
        elif busy_with and identity != busy_with:
            reason = "the controller is busy with another run; start a second on another port"
        else:
            return identity
        self._refuse(description, reason, identity)
        return None

    def _refuse(self, description: str, reason: str, identity: RunIdentity | None = None) -> None:
        if description not in self._refused:
            self._refused.add(description)
            LOG.error("refused: %s", reason)
            if identity:
                hub.spawn(RunLink.refuse, identity.socket, reason)
