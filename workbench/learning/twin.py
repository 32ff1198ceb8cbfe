"""A simulation that stops whenever the controller asks one of its jobs something."""

from typing import Any, Generic

from controller.jobs.dispatcher import Dispatcher
from controller.jobs.runner import Answer, InlineRunner, JobKind, Request, Result, Runner
from controller.loop import ControlLoop
from emulation.fluid.engine import ControlStep, FluidEngine
from skyslice.control.scope import Scope
from skyslice.network import Network
from skyslice.record.rows import Row


class HeldRunner(Generic[Request, Result]):
    """A `Runner` whose requests are answered from outside."""

    def __init__(self) -> None:
        self.request: Request | None = None
        self.answer: Answer[Result] | None = None

    @property
    def idle(self) -> bool:
        return self.request is None

    def submit(self, request: Request) -> None:
        self.request = request

    def poll(self, now: float) -> Answer[Result] | None:
        answer, self.answer = self.answer, None
        if answer:
            self.request = None
        return answer

    def disown(self) -> None:
        self.request = self.answer = None

    def wait_until_started(self) -> None:
        """There is nothing to start."""

    def close(self, saves: bool = True) -> None:
        """There is nothing to save."""


class PausingTwin(Generic[Request, Result]):
    """The job of that kind and policy is the caller's to do. All else is as in `simulate`."""

    def __init__(
        self, network: Network, end_s: float, kind: JobKind[Request, Result], policy: str
    ) -> None:
        network.scenario.control.require_controller("the twin")
        self._end_s, self._held = end_s, HeldRunner[Request, Result]()

        def start(planned: Network, each: JobKind[Any, Any], name: str) -> Runner[Any, Any]:
            is_held = each is kind and name == policy
            return self._held if is_held else InlineRunner(planned, each, name)

        def control(planned: Network, scope: Scope) -> ControlStep:
            #: As the controller has it.
            self.network = planned
            return ControlLoop(planned, Dispatcher(planned, start), scope).step

        self.engine = FluidEngine(network, end_s, control, measures=False)

    @property
    def request(self) -> Request:
        """The one that waits for an answer."""
        assert self._held.request is not None
        return self._held.request

    @property
    def is_over(self) -> bool:
        return self.engine.elapsed_s >= self._end_s

    @property
    def is_asking(self) -> bool:
        """It always is, unless the run has ended between two requests."""
        return not self._held.idle

    def answer(self, answer: Answer[Result]) -> list[Row]:
        """Go on to the next request. Returns the rows that a record would have gained."""
        self._held.answer, rows = answer, []
        self.engine.ask_again()
        while not (self.is_asking or self.is_over):
            rows += self.engine.advance_unrecorded()
        return rows
