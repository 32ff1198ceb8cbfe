"""A near-optimal surface and powers for any hardware, with a bound on what was missed."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from policies.starris.ascent import Task, climb, opening, sweep
from policies.starris.bound import ceilings, upper_bound
from policies.starris.elements import COUPLED, MIRROR, SPLIT, SWITCHED, Hardware
from policies.starris.powers import serve, target_snrs, trusted_share
from policies.starris.problem import Answer, Channels, Rules, airtime
from policies.starris.scene import scatter
from skyslice.arrays import Complexes, Floats

#: The cascade, direct links, sides, time shares and target SNRs, as the kernels take them.
#: The search ends when a step adds less than this share of the sum rate.
TOLERANCE = 5e-5
RELAXED_STARTS = 4
MAX_SWEEPS = 10
#: Rounds of search when the time share or the margins for channel error move with the surface.
ROUNDS = 3


@lru_cache(maxsize=16)
def _starts(elements: int, rugged: bool) -> list[Complexes]:
    """Fixed random surfaces. Local optima matter most on small surfaces, where starts are cheap."""
    count = max(1, min(64, (256 if rugged else 64) // elements))
    return list(scatter(np.random.default_rng(0), (count, 2, elements)))


def _search(task: Task, hardware: Hardware, warm: list[Complexes]) -> Complexes:
    """The best of several climbs."""
    kind, levels = hardware
    discrete = kind == SWITCHED or levels > 0
    elements = task.cascade.shape[2]
    tolerance = TOLERANCE * min(1, elements / 64) ** 2 / (10 if kind == COUPLED else 1)
    first, *others = _starts(elements, discrete or kind == COUPLED)
    found = []
    for index, start in enumerate(
        [opening(task.cascade, task.direct, task.side, first), *others, *warm]
    ):
        # Rounding a continuous optimum is best on large surfaces; small ones need variety too.
        if discrete and index < RELAXED_STARTS:
            start = climb(task, start, Hardware(SPLIT if kind == SWITCHED else kind, 0), tolerance)[
                0
            ]
        surface, merit = climb(task, start, hardware, tolerance)
        for _ in range(MAX_SWEEPS if discrete else 0):
            before = merit
            sweep(task, surface, hardware)
            surface, merit = climb(task, surface, hardware, tolerance)
            if merit - before <= tolerance * abs(merit):
                break
        found.append((merit, surface))
    return max(found, key=lambda each: each[0])[1]


def solve(channels: Channels, rules: Rules, hardware: Hardware) -> Answer:
    """Maximise the sum rate; or, while minimum rates are out of reach, minimise their cost."""
    cascade = np.multiply(channels.onward[:, None], channels.incident.T, order="C", dtype=complex)
    direct = np.ascontiguousarray(channels.direct, complex)
    links = (cascade, direct, channels.indoor.astype(np.intp))
    timed = rules.mode == "time-switching"
    min_rates = rules.min_rates
    if owed := np.count_nonzero(min_rates):
        # A user that could not be satisfied even alone must not draw the surface from the others.
        min_rates = min_rates * (np.log2(1 + ceilings(cascade, direct)) > min_rates)
    times = airtime(channels.indoor, 0.5 if timed else None)
    trust: Floats | float = 1.0
    warm: list[Complexes] = []
    for _ in range(ROUNDS if timed or (rules.csi_error and owed) else 1):
        if warm:
            trust = trusted_share(channels, rules, warm[0])
        task = Task._make((*links, times, target_snrs(min_rates, times, trust)))
        surface = _search(task, hardware, warm)
        answer = serve(channels, rules, surface)
        times, warm = airtime(channels.indoor, answer.transmit_time), [surface]
    targets = target_snrs(0.0 if answer.unmet else min_rates, times, 1.0)
    bound = upper_bound(*links, times, targets, surface, timed)
    return Answer(surface[1], surface[0], answer.powers, answer.transmit_time, bound, answer.unmet)


class Optimiser:
    def configure(self, channels: Channels, rules: Rules) -> Answer:
        return solve(channels, rules, Hardware.of(rules))


class ReflectOnly:
    """An ordinary RIS, optimised: nothing passes through it to the indoors."""

    def configure(self, channels: Channels, rules: Rules) -> Answer:
        outdoors = replace(channels, onward=channels.onward * ~channels.indoor[:, None])
        return solve(outdoors, rules, Hardware(MIRROR, Hardware.of(rules).levels))
