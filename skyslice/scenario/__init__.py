"""The scenario file: its sections, and how it is read and checked."""

from skyslice.scenario.loader import load_scenario, parse_scenario
from skyslice.scenario.schema import Scenario

__all__ = ["Scenario", "load_scenario", "parse_scenario"]
