"""Turns what a caller or a policy hands over into private arrays, or refuses it."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from skyslice.arrays import Bools, Floats
from skyslice.errors import InputError

#: Larger numbers are refused, so that their squares and sums stay finite.
LARGEST = 1e15

State = dict[str, np.ndarray]


def _numbers(name: str, values: Any) -> Floats:
    try:
        return np.array(values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None


def _check_range(name: str, array: Floats, least: float, most: float) -> None:
    # argmin and argmax stop at a NaN, and on a few slices are five times as fast as min and max.
    for place in (array.argmin(), array.argmax()):
        if not least <= array.item(place) <= most:
            raise InputError(
                f"{name} is {array.item(place)} for slice {place // (array.size // len(array))}; "
                f"it must be a number from {least:g} to {most:g}"
            )


def per_slice(
    name: str, values: Any, slices: int, least: float = 0.0, most: float = LARGEST
) -> Floats:
    """One number for each slice."""
    array = _numbers(name, values)
    if array.shape != (slices,):
        raise InputError(f"{name} has shape {array.shape}; give one number a slice, ({slices},)")
    _check_range(name, array, least, most)
    return array


def one_or_per_slice(name: str, values: Any, slices: int, least: float, most: float) -> Floats:
    """One number for each slice, where a single number stands for all."""
    array = _numbers(name, values)
    return per_slice(name, array if array.ndim else np.full(slices, array), slices, least, most)


def count(name: str, value: Any, most: int) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)


def labels(values: Any, slices: int) -> Bools:
    """One truth value for each slice; 0 and 1 will do."""
    if type(values) is np.ndarray and values.dtype.kind == "b" and values.shape == (slices,):
        return values.copy()
    array = per_slice("violated", values, slices, most=1.0)
    if (array % 1).any():
        raise InputError(f"violated must be true or false for each slice, not {array}")
    return array > 0


def features(values: Any, slices: int, width: int) -> Floats:
    """A row for each slice, as wide as in earlier windows (`width` is 0 if there were none)."""
    array = _numbers("context", values)
    if array.ndim != 2 or len(array) != slices or width not in (0, array.shape[1]):
        raise InputError(
            f"context has shape {array.shape}; give a row a slice, "
            f"({slices}, {width or 'features'}), the same in every window"
        )
    if array.size:
        _check_range("context", array, -LARGEST, LARGEST)
    return array


def matching(state: Mapping[str, np.ndarray], template: Mapping[str, np.ndarray]) -> State:
    """Copies of the template's entries in a saved state, which must agree in shape and type."""
    for key, wanted in template.items():
        if key not in state:
            raise InputError(f"the state has no {key!r}")
        found = np.asarray(state[key])
        if (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
            raise InputError(
                f"the state's {key!r} is {found.dtype}{found.shape}, "
                f"not {wanted.dtype}{wanted.shape}"
            )
        if not np.isfinite(structured_to_unstructured(found) if found.dtype.names else found).all():
            raise InputError(f"the state's {key!r} is not finite")
    return {key: np.array(state[key], order="C") for key in template}
