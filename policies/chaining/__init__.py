"""Service chains: which satellite runs each function, and with what share of its CPU."""

from policies.chaining.placers import REGISTRY
from policies.chaining.scenario import PlacedChain, ScenarioChains

__all__ = ["REGISTRY", "PlacedChain", "ScenarioChains"]
