"""Scenarios that tests share."""

from pathlib import Path

#: The default shell and cities with little traffic, one terminal each, and no SLA.
LIGHT = Path(__file__).with_name("light.toml")
