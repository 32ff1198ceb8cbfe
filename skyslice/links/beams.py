"""Finds the stations that lie within one beam."""

import numpy as np

from skyslice.arrays import Floats, Ints


def beams_of(sites: Floats, beam_km: float) -> Ints:
    """Each station's beam, named by its first station. None is wider than `beam_km`."""
    is_near = np.linalg.norm(sites[:, None] - sites, axis=-1) < beam_km
    beams = np.full(len(sites), -1)
    for first in range(len(sites)):
        if beams[first] < 0:
            beams[first], fits = first, is_near[first] & (beams < 0)
            while fits.any():
                beams[joining := fits.argmax()] = first
                fits &= is_near[joining] & (beams < 0)
    return beams
