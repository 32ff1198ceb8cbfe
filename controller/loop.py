"""One turn of control. The live controller and the fluid engine both take their steps here."""

from collections.abc import Iterable

from controller.core.core import Core
from controller.jobs.dispatcher import Dispatcher
from skyslice.control.desired import Decision
from skyslice.control.inputs import Input
from skyslice.control.scope import Scope
from skyslice.network import Network


class ControlLoop:
    """By default the policies run in this process, and time stands still while they think."""

    def __init__(
        self, network: Network, jobs: Dispatcher | None = None, scope: Scope | None = None
    ) -> None:
        self.core = Core(network, scope or Scope.everything(network))
        self._jobs = jobs or Dispatcher(network)

    def step(self, now: float, inputs: Iterable[Input]) -> Decision:
        requests = self.core.update(now, inputs)
        answers, job_rows = self._jobs.exchange(now, requests)
        desired, rows = self.core.decide(now, answers)
        return Decision(desired, rows + job_rows)
