"""A sum rate that no surface can beat: a dual certificate built from the optimiser's answer.

Pricing power at λ, a user of gain g is worth φ(g) = max over p of ln(1 + pg) − λp. A line that
lies above φ turns the sum over users into a quadratic form in the surface, and one eigenvalue
bounds that. Any λ, lines and scaling give a true bound; good ones give a tight one.
"""

import math

import numpy as np

from policies.starris.ascent import combine, dot, gradient
from policies.starris.elements import TINY, kernel, power
from policies.starris.powers import fill
from skyslice.arrays import Complexes, Floats, Ints

#: Where φ's tangent passes through the origin, in units of λ. Tangents further out lie above φ.
KNEE = 4.921553634567505
#: How much of an element's scaling adds its users' pulls in power rather than in phase.
BLEND = 0.5


@kernel
def ceilings(cascade: Complexes, direct: Complexes) -> Floats:
    """A gain that each user could not pass even with the surface to itself."""
    users, antennas, elements = cascade.shape
    most = np.empty(users)
    for k in range(users):
        through, straight = np.zeros(elements), 0.0
        for m in range(antennas):
            straight += power(direct[k, m])
            for n in range(elements):
                through[n] += power(cascade[k, m, n])
        amplitude = math.sqrt(straight)
        for n in range(elements):
            amplitude += math.sqrt(through[n])
        most[k] = amplitude**2
    return most


@kernel
def line_above(gain: float, ceiling: float, price: float) -> tuple[float, float]:
    """The slope and intercept of a line above φ on [0, ceiling], as low as can be at `gain`."""
    if ceiling <= price:
        return 0.0, 0.0
    touch = min(max(gain, KNEE * price), ceiling)
    worth = math.log(touch / price) - 1 + price / touch
    slope = (1 - price / touch) / touch if touch >= KNEE * price else worth / touch
    return slope, worth - slope * touch


@kernel
def most_weighted_gain(
    cascade: Complexes, direct: Complexes, side: Ints, total: Complexes, weights: Floats
) -> float:
    """A bound on Σ weight·gain = ‖Bx‖² over all surfaces x.

    No element sends out more than unit energy, so for any positive scaling y of the elements,
    ‖Bx‖² ≤ λmax(B diag(1/y) Bᴴ) Σ y. The direct links count as one more element. At a global
    optimum that the relaxation attains, the length of each element's gradient is the best y.
    """
    users, antennas, elements = cascade.shape
    pull = gradient(cascade, side, total, weights)
    scaling, straight = np.zeros(elements), 0j
    for k in range(users):
        alone = gradient(cascade[k : k + 1], side[k : k + 1], total[k : k + 1], weights[k : k + 1])
        for n in range(elements):
            scaling[n] += BLEND * power(alone[side[k], n])
        for m in range(antennas):
            straight += weights[k] * direct[k, m].conjugate() * total[k, m]
    summed = 0.0
    for n in range(elements):
        scaling[n] = math.sqrt(scaling[n] + (1 - BLEND) * (power(pull[0, n]) + power(pull[1, n])))
        summed += scaling[n]
    least = 1e-9 * summed + TINY
    straight_scaling = abs(straight) + least
    for n in range(elements):
        scaling[n] = 1 / (scaling[n] + least)
    gram = np.zeros((users * antennas, users * antennas), np.complex128)
    scaled = np.empty(elements, np.complex128)
    for i in range(len(gram)):
        k, m = divmod(i, antennas)
        for n in range(elements):
            scaled[n] = cascade[k, m, n].conjugate() * scaling[n]
        for j in range(i + 1):
            other, antenna = divmod(j, antennas)
            entry = direct[k, m].conjugate() * direct[other, antenna] * (1 / straight_scaling)
            if side[other] == side[k]:
                entry += dot(scaled, cascade[other, antenna])
            gram[i, j] = entry * math.sqrt(weights[k] * weights[other])
    return np.linalg.eigvalsh(gram)[-1] * (summed + elements * least + straight_scaling)


@kernel
def upper_bound(
    cascade: Complexes,
    direct: Complexes,
    side: Ints,
    times: Floats,
    targets: Floats,
    surface: Complexes,
    timed: bool,
) -> float:
    """In bit/s/Hz, for answers that give each user the rate which its target stands for.

    Under time switching the Lagrangian is linear in the time share, so the better side bounds it.
    """
    users = len(side)
    powers, ceiling = np.empty(users), ceilings(cascade, direct)
    total, gains = combine(cascade, direct, side, surface)
    price = 1 / fill(gains, times, targets, powers)[1]
    bound, best_side = price, 0.0
    for served in range(2 if timed else 1):
        weights, worth = np.zeros(users), 0.0
        for k in range(users):
            if timed and side[k] != served:
                continue
            # One plus the multiplier of the user's minimum rate.
            stress = max(1.0, price * (powers[k] + 1 / gains[k])) if targets[k] > 0 else 1.0
            slope, intercept = line_above(gains[k], ceiling[k], price / stress)
            weights[k] = stress * slope
            worth += stress * intercept
            bound -= (stress - 1) * times[k] * math.log1p(targets[k])
        best_side = max(
            best_side, worth + most_weighted_gain(cascade, direct, side, total, weights)
        )
    # At low SNR it is tighter to give every user its ceiling.
    generous = fill(ceiling, np.ones(users), np.zeros(users), powers)[0]
    return (min(bound + best_side, generous) * (1 + 1e-9) + 1e-12) / math.log(2)
