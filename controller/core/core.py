"""The core: from the time and its inputs to the desired state of the network."""

from collections.abc import Iterable
from typing import assert_never

from controller.core.base import BaseRoutes
from controller.core.grants import Grant
from controller.core.health import Failures, Health
from controller.core.hops import Detours
from controller.core.labels import PATH_LABELS, Labels
from controller.core.own_routes import OwnRoutes
from controller.core.requests import Answers, Requests
from controller.core.slicing import Slicing
from skyslice.addresses import ONBOARD_PORT
from skyslice.control.desired import Decision, DesiredState
from skyslice.control.inputs import (
    FunctionsFound,
    FunctionsRunning,
    Input,
    Observation,
    PortStatus,
    RadioStatus,
    ScenarioChanged,
    SwitchStatus,
)
from skyslice.control.scope import Scope
from skyslice.network import Network
from skyslice.record.rows import Row


class Core:
    """Each step is a call of `update` and then of `decide`, with the policies asked in between.

    It never waits for a policy: until one answers, its last answer stands.
    """

    def __init__(self, network: Network, scope: Scope) -> None:
        labels, detours = Labels(PATH_LABELS), Detours(network.roles)
        self._health = Health(network)
        self._base = BaseRoutes(network, self._health, labels, detours, scope)
        self._own = OwnRoutes(network, self._health, labels, detours, scope)
        self._slicing = Slicing(network, self._health)
        self._rows: list[Row] = []

    @property
    def failures(self) -> Failures:
        return self._health.failures

    @property
    def observation(self) -> Observation | None:
        """The last window that was observed."""
        return self._slicing.observation

    @property
    def grant(self) -> Grant:
        return self._slicing.grant

    def resume(self, grant: Grant, judged_s: float) -> None:
        """Before the first step: an earlier controller's last grant, and its last window."""
        self._slicing.resume(grant, judged_s)

    def update(self, now: float, inputs: Iterable[Input]) -> Requests:
        """Take what has happened, in its order. Returns what the policies should be asked."""
        for each in inputs:
            self._take(each)
        before = self.failures
        self._rows += self._health.update(now)
        failures_changed = self.failures != before
        self._base.advance(now)
        self._base.repair(failures_changed)
        requests = self._own.request_routes(now, self.observation, failures_changed)
        requests.slicing = self._slicing.take_request(now)
        return requests

    def decide(self, now: float, answers: Answers) -> Decision:
        rows, self._rows = self._rows, []
        self._slicing.take_grant(now, answers.grant)
        rows += self._own.take_answers(now, answers)
        desired = DesiredState(
            meters_bps=self._slicing.grant.meters_bps,
            routes=(*self._base.routes, *self._own.routes),
            instances=self._own.chains.instances,
            dead=self.failures.dead,
            onboard=self._own.onboard.routes,
        )
        return Decision(desired, rows)

    def _take(self, news: Input) -> None:
        match news:
            case Observation():
                self._rows += self._slicing.observe(news)
            case RadioStatus(rain):
                self._slicing.set_rain(rain)
                self._health.set_rain(rain)
            case PortStatus(port) if port.number == ONBOARD_PORT:
                self._own.add_computer(port.node)
            case PortStatus(port, has_carrier):
                self._health.set_carrier(port, has_carrier)
            case SwitchStatus(node, is_silent):
                self._health.set_silent(node, is_silent)
            case FunctionsFound(instances):
                self._own.chains.resume(instances)
            case FunctionsRunning(instances):
                self._own.functions_running(instances)
            case ScenarioChanged():
                self._own.choose_policies()
            case _:
                assert_never(news)
