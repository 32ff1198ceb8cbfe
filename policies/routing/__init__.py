"""Routing policies: shortest paths, traffic engineering, and federated actor-critic."""

from policies.registry import Policy, Registry
from policies.routing.checks import RoutingError, check_routing
from skyslice.routes import Router

__all__ = ["REGISTRY", "RoutingError", "check_routing", "make_router"]

REGISTRY = Registry(
    "router",
    {
        "min-delay": "policies.routing.shortest:MinDelay",
        "min-hop": "policies.routing.shortest:MinHop",
        "ecmp": "policies.routing.shortest:Ecmp",
        "balanced": "policies.routing.balanced:Balanced",
        "fl-a2c": "policies.routing.fl_a2c.router:FlA2c",
        "sb3": "policies.routing.agent:ModelRouter",
    },
    {"route": ("graph", "demands", "load_bps")},
)


def make_router(name: Policy, seed: int = 0) -> Router:
    """A built-in router, an installed one, or `module:Class`. Keep one for each slice."""
    return REGISTRY.create(name, seed=seed)
