"""The optimiser's compiled search. Each pass over the elements costs K·M·N.

`cascade[k, m, n]` is the path from antenna m through element n to user k, and `side[k]` is the
row of the surface that faces user k.
"""

import math

import numpy as np

from policies.starris.elements import TIMED, TINY, kernel, nearest, phase, power, project
from policies.starris.powers import fill
from skyslice.arrays import Complexes, Floats, Ints

MAX_STEPS = 200
MOMENTUM = 0.6


@kernel
def combine(
    cascade: Complexes, direct: Complexes, side: Ints, surface: Complexes
) -> tuple[Complexes, Floats]:
    """Each user's whole channel, (K, M), and its squared norm."""
    users, antennas, elements = cascade.shape
    total, gains = np.empty_like(direct), np.empty(users)
    for k in range(users):
        facing, gain = surface[side[k]], 0.0
        for m in range(antennas):
            paths, summed = cascade[k, m], direct[k, m]
            for n in range(elements):
                summed += paths[n] * facing[n]
            total[k, m] = summed
            gain += power(summed)
        gains[k] = gain
    return total, gains


@kernel
def slopes(gains: Floats, times: Floats, powers: Floats) -> Floats:
    """The merit's slope in each user's gain, up to a common factor.

    It is power / gain whether a user is under water, at its floor, or short of it. A user with no
    power keeps a trace of a slope, so that elements on its side still know where to point.
    """
    weights, most = np.empty(len(gains)), TINY
    for k in range(len(gains)):
        weights[k] = times[k] * powers[k] / (gains[k] + TINY)
        most = max(most, weights[k])
    for k in range(len(gains)):
        weights[k] = weights[k] / most + 1e-9
    return weights


@kernel
def gradient(cascade: Complexes, side: Ints, total: Complexes, weights: Floats) -> Complexes:
    """The direction, (2, N), in which the weighted sum of the gains rises."""
    users, antennas, elements = cascade.shape
    pull = np.zeros((2, elements), np.complex128)
    for k in range(users):
        row = pull[side[k]]
        for m in range(antennas):
            paths, scale = cascade[k, m], weights[k] * total[k, m]
            for n in range(elements):
                row[n] += paths[n].conjugate() * scale
    return pull


@kernel
def climb(
    cascade: Complexes,
    direct: Complexes,
    side: Ints,
    times: Floats,
    targets: Floats,
    start: Complexes,
    kind: int,
    levels: int,
    tolerance: float,
) -> tuple[Complexes, float]:
    """Projected ascent with momentum, each element's gradient scaled to unit length.

    A step of 1 goes half way to the gradient's direction; going all the way would swing the
    surface from one user to another. A step that does not help is retried, shorter.
    """
    powers = np.empty(len(side))
    surface = previous = project(start, kind, levels)
    total, gains = combine(cascade, direct, side, surface)
    merit = fill(gains, times, targets, powers)[0]
    pull = gradient(cascade, side, total, slopes(gains, times, powers))
    wanted, step = np.empty_like(surface), 1.0
    for _ in range(MAX_STEPS):
        for n in range(surface.shape[1]):
            r, t = power(pull[0, n]) + TINY, power(pull[1, n]) + TINY
            scale_r = step / math.sqrt(r if kind == TIMED else r + t)
            scale_t = step / math.sqrt(t if kind == TIMED else r + t)
            for row, scale in ((0, scale_r), (1, scale_t)):
                moved = surface[row, n] - previous[row, n]
                wanted[row, n] = surface[row, n] + MOMENTUM * moved + scale * pull[row, n]
        trial = project(wanted, kind, levels)
        total, gains = combine(cascade, direct, side, trial)
        gained = fill(gains, times, targets, powers)[0] - merit
        if gained > 0:
            previous, surface, merit = surface, trial, merit + gained
            if gained < tolerance * abs(merit) * step:
                break
            pull = gradient(cascade, side, total, slopes(gains, times, powers))
            step = min(1.0, 1.5 * step)
        elif step < 1e-3:
            break
        else:
            previous, step = surface, step / 2
    return surface, merit


@kernel
def sweep(
    cascade: Complexes,
    direct: Complexes,
    side: Ints,
    times: Floats,
    targets: Floats,
    surface: Complexes,
    kind: int,
    levels: int,
) -> float:
    """Reset one element at a time, in place: the jumps that small steps cannot make.

    Each is aimed at what the other elements deliver: on both sides, on either alone, and on both
    with its present split. Returns the merit.
    """
    users, antennas, elements = cascade.shape
    powers, trial = np.empty(users), np.empty(users)
    total, gains = combine(cascade, direct, side, surface)
    merit = fill(gains, times, targets, powers)[0]
    weights = slopes(gains, times, powers)
    for n in range(elements):
        r = t = 0j
        for k in range(users):
            pull = 0j
            for m in range(antennas):
                total[k, m] -= cascade[k, m, n] * surface[side[k], n]
                pull += weights[k] * cascade[k, m, n].conjugate() * total[k, m]
            r, t = (r, t + pull) if side[k] else (r + pull, t)
        unit_r, unit_t = phase(r, levels), phase(t, levels)
        kept = (unit_r * abs(surface[0, n]), unit_t * abs(surface[1, n]))
        for wanted in ((r, t), (unit_r, 0j), (0j, unit_t), kept):
            pair = nearest(wanted[0], wanted[1], kind, levels)
            for k in range(users):
                trial[k] = 0.0
                for m in range(antennas):
                    trial[k] += power(total[k, m] + cascade[k, m, n] * pair[side[k]])
            value = fill(trial, times, targets, powers)[0]
            if value > merit:
                merit, weights = value, slopes(trial, times, powers)
                surface[0, n], surface[1, n] = pair
        for k in range(users):
            for m in range(antennas):
                total[k, m] += cascade[k, m, n] * surface[side[k], n]
    return merit
