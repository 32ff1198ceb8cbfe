"""The optimiser's compiled search. Each pass over the elements costs K·M·N.

`cascade[k, m, n]` is the path from antenna m through element n to user k, and `side[k]` is the
row of the surface that faces user k.
"""

import math
from typing import NamedTuple

import numpy as np

from policies.starris.elements import TIMED, TINY, Hardware, kernel, nearest, phase, power, project
from policies.starris.powers import fill
from skyslice.arrays import Complexes, Floats, Ints

MAX_STEPS = 200
MOMENTUM = 0.9
LONGEST_STEP = 2.0


class Task(NamedTuple):
    cascade: Complexes
    #: (K, M): each user's path that misses the surface.
    direct: Complexes
    side: Ints
    #: Each user's share of the time, and the SNR that its minimum rate needs.
    times: Floats
    targets: Floats


@kernel
def dot(a: Complexes, b: Complexes) -> complex:
    """Σ a·b. Written in real numbers because numba does not vectorise complex sums."""
    real = imag = 0.0
    for n in range(len(a)):
        real += a[n].real * b[n].real - a[n].imag * b[n].imag
        imag += a[n].real * b[n].imag + a[n].imag * b[n].real
    return complex(real, imag)


@kernel
def combine(
    cascade: Complexes, direct: Complexes, side: Ints, surface: Complexes
) -> tuple[Complexes, Floats]:
    """Each user's whole channel, (K, M), and its squared norm."""
    users, antennas = direct.shape
    total, gains = np.empty_like(direct), np.zeros(users)
    for k in range(users):
        for m in range(antennas):
            total[k, m] = direct[k, m] + dot(cascade[k, m], surface[side[k]])
            gains[k] += power(total[k, m])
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
def opening(cascade: Complexes, direct: Complexes, side: Ints, noise: Complexes) -> Complexes:
    """A first guess: an equal beam to every user, in phase with its direct link.

    A trace of `noise` leaves no side without a signal to climb from.
    """
    users, antennas = direct.shape
    total, weights = np.empty_like(direct), np.empty(users)
    for k in range(users):
        matched, gain, turn = np.conjugate(cascade[k, 0]), TINY, 0j
        for m in range(antennas):
            total[k, m] = dot(cascade[k, m], matched)
            gain += power(total[k, m])
            turn += total[k, m].conjugate() * direct[k, m]
        for m in range(antennas):
            total[k, m] *= phase(turn / math.sqrt(gain), 0)
        weights[k] = gain**-0.75
    return gradient(cascade, side, total, weights) + 1e-4 * noise


@kernel
def climb(
    task: Task, start: Complexes, hardware: Hardware, tolerance: float
) -> tuple[Complexes, float]:
    """Projected ascent with momentum, each element's gradient scaled to unit length.

    A step of 1 goes half way to the gradient's direction; going all the way would swing the
    surface from one user to another. A step that does not help is retried, shorter.
    """
    cascade, direct, side, times, targets = task
    kind, levels = hardware
    powers = np.empty(len(side))
    surface = previous = project(start, kind, levels)
    total, gains = combine(cascade, direct, side, surface)
    merit = fill(gains, times, targets, powers)[0]
    pull = gradient(cascade, side, total, slopes(gains, times, powers))
    wanted, step = np.empty_like(surface), 1.0
    shared = 0.0 if kind == TIMED else 1.0
    for _ in range(MAX_STEPS):
        for row in range(2):
            for n in range(surface.shape[1]):
                moved = surface[row, n] - previous[row, n]
                length = math.sqrt(power(pull[row, n]) + shared * power(pull[1 - row, n]) + TINY)
                wanted[row, n] = surface[row, n] + MOMENTUM * moved + step / length * pull[row, n]
        trial = project(wanted, kind, levels)
        total, gains = combine(cascade, direct, side, trial)
        gained = fill(gains, times, targets, powers)[0] - merit
        if gained > 0:
            previous, surface, merit = surface, trial, merit + gained
            if gained < tolerance * abs(merit) * min(step, 1.0):
                break
            pull = gradient(cascade, side, total, slopes(gains, times, powers))
            step = min(LONGEST_STEP, 1.5 * step)
        elif step < 1e-3:
            break
        else:
            previous, step = surface, step / 2
    return surface, merit


@kernel
def sweep(task: Task, surface: Complexes, hardware: Hardware) -> None:
    """Reset one element at a time, in place: the jumps that small steps cannot make.

    Each is aimed at what the other elements deliver: on both sides, on either alone, and on both
    with its present split.
    """
    cascade, direct, side, times, targets = task
    kind, levels = hardware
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
