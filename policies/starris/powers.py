"""Shares power, and time, among users once the surface is set."""

import math

import numpy as np

from policies.starris.elements import TINY, Hardware, kernel, project
from policies.starris.problem import Answer, Channels, Rules, airtime
from skyslice.arrays import Bools, Complexes, Floats

#: The normal quantile with which a minimum rate holds 95% of the time under channel error.
CONFIDENCE = 1.645


@kernel
def fill(gains: Floats, times: Floats, targets: Floats, powers: Floats) -> tuple[float, float]:
    """Water-fill above the floors that give each user its target SNR.

    `powers` receives each user's power while it is served, which is `times` of the time. Returns
    a merit and the water level. The merit is the sum rate in nats, or, when the floors alone
    overspend the budget, minus what they would cost; `powers` are then the floors.
    """
    need = 0.0
    for k in range(len(gains)):
        powers[k] = targets[k] / (gains[k] + TINY)
        need += times[k] * powers[k]
    if need > 1:
        return -need, 0.0
    level = math.inf
    for _ in range(len(gains)):
        volume, width = 1 - need, 0.0
        for k in range(len(gains)):
            bed = powers[k] + 1 / (gains[k] + TINY)
            if bed < level:
                volume += times[k] * bed
                width += times[k]
        if width == 0 or volume / width >= level:
            break
        level = volume / width
    merit = 0.0
    for k in range(len(gains)):
        # The cap matters only at SNRs so low that rounding swamps the difference.
        powers[k] = max(powers[k], min(level - 1 / (gains[k] + TINY), 1 / times[k]))
        merit += times[k] * math.log1p(powers[k] * gains[k])
    return merit, level


def target_snrs(min_rates: Floats | float, times: Floats, trust: Floats | float) -> Floats:
    """The SNR on the known channels that gives each user its minimum rate."""
    return (np.exp2(np.minimum(min_rates / times, 200)) - 1) / trust


def trusted_share(channels: Channels, rules: Rules, surface: Complexes) -> Floats | float:
    """The share of each user's estimated gain that the true channel reaches with CONFIDENCE."""
    if not rules.csi_error:
        return 1.0
    facing = channels.facing(surface[1], surface[0])
    total = channels.total(surface[1], surface[0])
    size = np.linalg.norm(total, axis=1) + TINY
    along_beam = (total.conj() / size[:, None]) @ channels.incident.T
    onward, direct = (np.mean(abs(x) ** 2, axis=1) for x in (channels.onward, channels.direct))
    estimated = onward * np.sum(abs(facing * along_beam) ** 2, axis=1) + direct
    deviation = np.sqrt(estimated * rules.csi_error / (1 - rules.csi_error) / 2)
    return np.maximum(1 - CONFIDENCE * deviation / size, 1e-3) ** 2


def best_transmit_time(gains: Floats, indoor: Bools, rules: Rules, trust: Floats | float) -> float:
    """The merit has one peak in the time share."""
    from scipy.optimize import minimize_scalar

    powers = np.empty(len(gains))
    min_rates = np.where(gains > 0, rules.min_rates, 0)

    def cost(transmit_time: float) -> float:
        times = airtime(indoor, transmit_time)
        return -fill(gains, times, target_snrs(min_rates, times, trust), powers)[0]

    return float(minimize_scalar(cost, bounds=(0, 1), options={"xatol": 1e-7}).x)


def share_out(gains: Floats, times: Floats, targets: Floats) -> tuple[Floats, tuple[int, ...]]:
    """Each user's share of the budget, and the users whose targets cannot be met.

    When not all can, as many as possible are, cheapest first. The others share what is left,
    each getting the same fraction of its target.
    """
    powers = np.empty(len(gains))
    unmet: tuple[int, ...] = ()
    if fill(gains, times, targets, powers)[0] < 0:
        costs = powers * times
        order = np.argsort(costs, kind="stable")
        short = np.zeros(len(gains), bool)
        short[order[np.cumsum(costs[order]) > 1]] = True
        unmet = tuple(np.flatnonzero(short).tolist())
        if (reachable := short & (gains > 0)).any():
            fraction = (1 - costs[~short].sum()) / costs[reachable].sum()
            return costs * np.where(short, reachable * fraction, 1), unmet
        fill(gains, times, targets * ~short, powers)
    powers *= times
    return powers / max(powers.sum(), 1), unmet


def serve(channels: Channels, rules: Rules, surface: Complexes) -> Answer:
    """The best powers and time share for this surface."""
    gains = channels.gains(surface[1], surface[0])
    trust = trusted_share(channels, rules, surface)
    time = None
    if rules.mode == "time-switching":
        time = best_transmit_time(gains, channels.indoor, rules, trust)
    times = airtime(channels.indoor, time)
    powers, unmet = share_out(gains, times, target_snrs(rules.min_rates, times, trust))
    return Answer(surface[1], surface[0], powers, time, unmet=unmet)


def serve_nearest(channels: Channels, rules: Rules, wanted: Complexes) -> Answer:
    """The same, for the nearest surface to `wanted` that the hardware allows."""
    return serve(channels, rules, project(wanted, *Hardware.of(rules)))
