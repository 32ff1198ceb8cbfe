"""Service chains: which satellite runs each function, and with what share of its CPU."""

import gymnasium

from policies.chaining.placers import REGISTRY
from policies.chaining.scenario import PlacedChain, ScenarioChains

__all__ = ["REGISTRY", "PlacedChain", "ScenarioChains"]

gymnasium.register("skyslice/Chaining-v0", "policies.chaining.env:ChainingEnv")
