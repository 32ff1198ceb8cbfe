"""The delay that the access model adds on a station's link, live and in the fluid model alike.

It is a function of the seed, the link's direction and the time, so it needs no state.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.special import gammaincinv

from skyslice.network import Network
from skyslice.scenario.access import Scheduling
from skyslice.slices import Direction

#: A wait is one of this many equally likely values.
QUANTILES = 4096
#: One for each `Direction`.
ACCESS = np.dtype(
    [
        ("seed", "i8"),
        *(
            (name, "f8")
            for name in ("least_s", "step_s", "spike_s", "round_s", "first_s", "every_s")
        ),
        ("waits_s", "f8", QUANTILES),
    ],
    align=True,
)
#: For a link without an access delay. Otherwise its key is twice its station plus its `Direction`.
NO_ACCESS = -1
_WAIT, _STEP, _SPIKE = range(3)


def access_table(network: Network) -> NDArray[Any]:
    access, table = network.scenario.access, np.zeros(len(Direction), ACCESS)
    ways = access.uplink, access.downlink
    table["seed"], table["round_s"] = network.scenario.seed % 2**31, access.round_ms / 1000
    table["least_s"] = [each.least_ms / 1000 for each in ways]
    table["step_s"] = [each.step_ms / 1000 for each in ways]
    table["waits_s"] = [_waits_s(each) for each in ways]
    table["every_s"] = 1e9
    if access.reconfigure_every_s and (cycle := network.handover_cycle):
        table["every_s"], table["first_s"] = cycle.every_s, cycle.first_s
        table["spike_s"] = access.spike_ms / 1000
    return table


def mean_delays_s(table: NDArray[Any]) -> NDArray[Any]:
    """By direction, between reconfigurations."""
    return table["least_s"] + table["step_s"] + table["waits_s"].mean(axis=1)


def _waits_s(way: Scheduling) -> NDArray[Any]:
    shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
    return way.wait_ms / 1000 * gammaincinv(way.wait_shape, shares) / way.wait_shape


@njit(cache=True, _nrt=False)
def access_delay_s(table: NDArray[Any], key: int, t_s: float) -> float:
    """For a frame that leaves at a time on the run's clock."""
    way, station = table[key % 2], key // 2
    period = int(np.floor((t_s - way.first_s) / way.every_s))
    # Both directions are held together, for from a half to one and a half times the spike.
    resumed_s = way.first_s + period * way.every_s
    resumed_s += way.spike_s * (0.5 + _chance(way.seed, _SPIKE, station, period))
    leaves_s = max(t_s, resumed_s)
    wait = _chance(way.seed, _WAIT, key, int(np.floor(leaves_s / way.round_s)))
    step_s = 2 * way.step_s * _chance(way.seed, _STEP, key, period)
    return leaves_s - t_s + way.least_s + step_s + way.waits_s[int(wait * QUANTILES)]


@njit(cache=True, _nrt=False)
def _chance(seed: int, purpose: int, who: int, when: int) -> float:
    """A number from 0 up to 1 that depends on nothing else. It mixes as SplitMix64 does."""
    mixed = np.uint64(0)
    for part in (seed, purpose, who, when):
        mixed += np.uint64(part) + np.uint64(0x9E37_79B9_7F4A_7C15)
        mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58_476D_1CE4_E5B9)
        mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D0_49BB_1331_11EB)
        mixed ^= mixed >> np.uint64(31)
    return (mixed >> np.uint64(11)) / 2.0**53
