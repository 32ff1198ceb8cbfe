"""Hands the core's requests to the jobs that a scenario needs, and gathers their answers."""

from collections.abc import Callable, Iterator
from typing import Any, Generic

from controller.core.fallbacks import LATE, gave_way
from controller.core.grants import Grant
from controller.core.requests import (
    Answers,
    PairPaths,
    PlacementRequest,
    Placements,
    Requests,
    RoutingRequest,
)
from controller.jobs.checkpoint import Checkpoint
from controller.jobs.kinds import PLACEMENT, ROUTING, SLICING
from controller.jobs.runner import InlineRunner, JobKind, Request, Result, Runner
from controller.jobs.slicing import SlicingOrder
from skyslice.network import Network
from skyslice.record.rows import Row

#: `InlineRunner` or `Worker`.
StartRunner = Callable[[Network, JobKind[Any, Any], str], Runner[Any, Any]]


class _Mailbox(Generic[Request, Result]):
    """A runner, and the newest request that it has not been given yet."""

    def __init__(
        self, policy: str, runner: Runner[Request, Result], no_result: Result | None
    ) -> None:
        self.policy, self.runner, self._no_result = policy, runner, no_result
        self.waiting: Request | None = None

    def exchange(self, now: float, request: Request | None, rows: list[Row]) -> Result | None:
        if request is not None:
            self.waiting = request
        if self.waiting is not None and self.runner.idle:
            self.runner.submit(self.waiting)
            self.waiting = None
        if (answer := self.runner.poll(now)) is None:
            return None
        rows += [*answer.events, *answer.cells]
        return self._no_result if answer.result is None else answer.result


class Dispatcher:
    """There is a job for slicing, one for each routing policy, and one for placement."""

    def __init__(self, network: Network, start: StartRunner = InlineRunner) -> None:
        self._network, self._start = network, start
        scenario = network.scenario
        self._checkpoint = Checkpoint(run="")
        self._slicing: _Mailbox[SlicingOrder, Grant] = self._open(
            SLICING, scenario.slicing.allocator
        )
        self._routing: dict[str, _Mailbox[RoutingRequest, PairPaths]] = {
            name: self._open(ROUTING, name) for name in scenario.routers
        }
        self._placement: _Mailbox[PlacementRequest, Placements] | None = (
            self._open(PLACEMENT, scenario.chaining.placer) if network.chained_pairs else None
        )

    @property
    def runners(self) -> list[Runner[Any, Any]]:
        return [mailbox.runner for mailbox in self._mailboxes()]

    def begin(self, checkpoint: Checkpoint) -> None:
        """Serve another run from now on."""
        self._checkpoint = checkpoint
        for mailbox in self._mailboxes():
            mailbox.waiting = None
            mailbox.runner.disown()

    def choose_policies(self) -> list[Runner[Any, Any]]:
        """Follow a changed scenario. Returns the runners that are left over, to be closed."""
        scenario, before = self._network.scenario, self.runners
        if self._slicing.policy != scenario.slicing.allocator:
            waiting, self._slicing = (
                self._slicing.waiting,
                self._open(SLICING, scenario.slicing.allocator),
            )
            self._slicing.waiting = waiting
        self._routing = {
            name: self._routing.get(name) or self._open(ROUTING, name) for name in scenario.routers
        }
        for mailbox in self._routing.values():
            mailbox.waiting = None
        return [runner for runner in before if runner not in self.runners]

    def exchange(self, now: float, requests: Requests) -> tuple[Answers, list[Row]]:
        """Returns whatever answers have come, and the jobs' rows for the record."""
        answers, rows = Answers(), list[Row]()
        order = SlicingOrder(requests.slicing, self._checkpoint) if requests.slicing else None
        answers.grant = self._slicing.exchange(now, order, rows)
        for name, mailbox in self._routing.items():
            request = requests.routing.get(name)
            rows += _skipped(mailbox.policy, mailbox.waiting, request)
            if (paths := mailbox.exchange(now, request, rows)) is not None:
                answers.routing[name] = paths
        if self._placement:
            rows += _skipped(self._placement.policy, self._placement.waiting, requests.placement)
            answers.placements = self._placement.exchange(now, requests.placement, rows)
        return answers, rows

    def _open(self, kind: JobKind[Request, Result], policy: str) -> _Mailbox[Request, Result]:
        return _Mailbox(policy, self._start(self._network, kind, policy), kind.no_result)

    def _mailboxes(self) -> Iterator[_Mailbox[Any, Any]]:
        yield self._slicing
        yield from self._routing.values()
        if self._placement:
            yield self._placement


def _skipped(
    policy: str,
    waiting: RoutingRequest | PlacementRequest | None,
    newer: RoutingRequest | PlacementRequest | None,
) -> list[Row]:
    """A second whose request is still waiting when the next one comes has gone unanswered."""
    if waiting and newer and waiting.t_s != newer.t_s:
        return [gave_way(waiting.t_s, policy, "its last answer", LATE)]
    return []
