"""The coefficients that an element can take, and the nearest of them to any pair.

A surface is a (2, N) array: row 0 reflects and row 1 transmits, so `indoor` indexes it.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numba import njit

from policies.starris.problem import Rules
from skyslice.arrays import Complexes

SPLIT, COUPLED, SWITCHED, TIMED, MIRROR = range(5)
TINY = 1e-100

#: Reordered sums vectorise. Infinity and NaN keep their meaning.
kernel = njit(cache=True, fastmath={"reassoc", "contract", "arcp", "nsz"}, error_model="numpy")


class Hardware(NamedTuple):
    kind: int
    #: How many phases there are; 0 if they are continuous.
    levels: int

    @classmethod
    def of(cls, rules: Rules) -> "Hardware":
        kinds = {
            "energy-splitting": COUPLED if rules.coupled_phases else SPLIT,
            "mode-switching": SWITCHED,
            "time-switching": TIMED,
        }
        return cls(kinds[rules.mode], 2**rules.phase_bits if rules.phase_bits else 0)


@kernel
def power(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@kernel
def phase(z: complex, levels: int) -> complex:
    """The nearest settable point of the unit circle."""
    if levels:
        step = 2 * math.pi / levels
        angle = step * math.floor(math.atan2(z.imag, z.real) / step + 0.5)
        return complex(math.cos(angle), math.sin(angle))
    return z * (1 / math.sqrt(power(z))) if power(z) > TINY else 1 + 0j


@kernel
def nearest(reflect: complex, transmit: complex, kind: int, levels: int) -> tuple[complex, complex]:
    """The pair that the hardware allows with the greatest inner product with this one."""
    if kind == COUPLED:
        # With phases φ and φ + 90° and signed amplitudes, it grows with Re((r² − t²)e^−2jφ).
        square = reflect * reflect - transmit * transmit
        r = phase(cmath.sqrt(square), levels)
        t = 1j * r
    else:
        r, t = phase(reflect, levels), phase(transmit, levels)
    if kind == TIMED:
        return r, t
    along_r, along_t = (reflect * r.conjugate()).real, (transmit * t.conjugate()).real
    size = math.sqrt(along_r**2 + along_t**2)
    if kind == MIRROR or size**2 <= TINY:
        return r, 0j
    if kind == SWITCHED:
        return (r, 0j) if along_r >= along_t else (0j, t)
    return r * (along_r / size), t * (along_t / size)


@kernel
def project(wanted: Complexes, kind: int, levels: int) -> Complexes:
    """The nearest surface that the hardware allows."""
    surface = np.empty_like(wanted)
    if kind == SPLIT and levels == 0:
        # The common case, in a form that vectorises.
        for n in range(wanted.shape[1]):
            r, t = wanted[0, n] + TINY, wanted[1, n]
            scale = 1 / math.sqrt(power(r) + power(t))
            surface[0, n], surface[1, n] = r * scale, t * scale
    else:
        for n in range(wanted.shape[1]):
            surface[0, n], surface[1, n] = nearest(wanted[0, n], wanted[1, n], kind, levels)
    return surface
