"""Scenarios that tests share."""

from pathlib import Path

import pytest

#: The default shell and cities with little traffic, one terminal each, and no SLA.
LIGHT = Path(__file__).with_name("light.toml")


#: Twenty satellites over the equator. "near" shares its satellite with both gateways for most of
#: the time, and "far" never does.
ACCESS = {
    "constellation": {
        "walker": {"inclination_deg": 0, "satellites": 20, "planes": 1, "altitude_km": 1400}
    },
    "ground": {
        "stations": [{"name": "near", "lat": 0, "lon": 0}, {"name": "far", "lat": 0, "lon": 90}],
        "gateways": [{"name": "west", "lat": 0, "lon": 1}, {"name": "east", "lat": 0, "lon": 4}],
        "pops": [{"name": "pop", "lat": 0, "lon": 2}],
        "antennas": 2,
    },
    "slicing": {"allocator": "static"},
    "slices": [{"name": "web"}],
}


def without_model(registry):
    """The built-in policies that need no file."""
    return [name for name in registry.builtin if name != "sb3"]


def seeds(*numbers, usual=1):
    """As a test's parameters. All but the first `usual` are left to a thorough run."""
    later = (pytest.param(each, marks=pytest.mark.thorough) for each in numbers[usual:])
    return [*numbers[:usual], *later]
