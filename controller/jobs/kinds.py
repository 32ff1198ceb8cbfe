"""The three kinds of job."""

from typing import Any

from controller.core.grants import Grant
from controller.core.requests import PairPaths, PlacementRequest, Placements, RoutingRequest
from controller.jobs.placement import SAFE_PLACER, PlacementJob
from controller.jobs.pools import SAFE_ALLOCATOR
from controller.jobs.routing import RoutingJob
from controller.jobs.runner import JobKind
from controller.jobs.slicing import SlicingJob, SlicingOrder
from skyslice.scenario.schema import BASE_ROUTING

SLICING = JobKind("slicing", SlicingJob, SlicingOrder, Grant, SAFE_ALLOCATOR)
ROUTING = JobKind("routing", RoutingJob, RoutingRequest, PairPaths, BASE_ROUTING, no_result={})
PLACEMENT = JobKind("placement", PlacementJob, PlacementRequest, Placements, SAFE_PLACER)

KINDS: dict[str, JobKind[Any, Any]] = {
    SLICING.name: SLICING,
    ROUTING.name: ROUTING,
    PLACEMENT.name: PLACEMENT,
}
