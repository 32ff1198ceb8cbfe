"""Decides when a network's clock may start, and when the network is ready."""

import time
from collections.abc import Callable
from itertools import islice

from emulation.live.messages import ControllerState
from emulation.live.routers.routers import Routers
from emulation.live.traffic.client import TrafficProcess
from skyslice.errors import InputError, RunError
from skyslice.network import Network
from skyslice.protocol.controller_requests import Hello

#: A controller that has every switch for this long without a hello is not Skyslice's.
FOREIGN_S = 2.0
#: Counted from when the clock reads 0, since a large shell's lead alone is longer.
READY_TIMEOUT_S = 60.0
#: IS-IS with its default timers needs about a minute.
CONVERGENCE_TIMEOUT_S = 180.0


def convergence(routers: Routers) -> Callable[[], bool]:
    """Whether every router has its routes. Until then the sky stands still."""
    deadline_s = time.monotonic() + CONVERGENCE_TIMEOUT_S

    def has_converged() -> bool:
        routers.check()
        missing = list(islice(routers.missing_routes(), 3))
        if missing and time.monotonic() > deadline_s:
            raise RunError(
                f"after {CONVERGENCE_TIMEOUT_S:g} s there is no route from {', '.join(missing)}; "
                "see the logs under routers/ in the run's folder"
            )
        return not missing

    return has_converged


class Readiness:
    """Every pair that has a way answers, or else a foreign controller has every switch."""

    def __init__(self, network: Network, traffic: TrafficProcess, arp: bool, now: float) -> None:
        self._network, self._traffic, self._has_arp = network, traffic, arp
        self._has_switches = not network.scenario.control.has_routers
        self._began_s = self._incomplete_s = now

    def has_come(self, now: float, controller: ControllerState, hello: Hello | None) -> bool:
        if hello and hello.refusal:
            raise InputError(hello.refusal)
        if hello and self._has_arp:
            raise InputError("emulation.arp: Skyslice's controller carries no ARP; leave it out")
        missing = self._network.nodes - controller.switches if self._has_switches else 0
        self._incomplete_s = now if missing else self._incomplete_s
        silent = self._traffic.unanswered(now)
        if now > max(self._began_s, 0) + READY_TIMEOUT_S:
            why = f"no answer between {', '.join(silent[:5])}"
            why = f"the controller has not taken {missing} switches" if missing else why
            log = "the controller's log" if self._has_switches else "the routers' logs"
            raise RunError(f"not ready after {READY_TIMEOUT_S:g} s: {why}; see {log}")
        is_foreign = self._has_switches and not hello and now > self._incomplete_s + FOREIGN_S
        return now >= 0 and not missing and (is_foreign or not silent)
