"""Allocators that learn nothing."""

from policies.slicing.pool import even_split
from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError


class Static:
    """An even split of the whole pool."""

    def __init__(self, slices: int, budget: int) -> None:
        self.split = even_split(budget, slices)

    def allocate(self, requested: Floats | None, context: Floats | None) -> Floats | Ints:
        return self.split

    def learn(self, violated: Bools, peak: Floats | None) -> None:
        """Nothing to learn."""


class Headroom(Static):
    """What is requested, plus `margin` blocks."""

    overbooks = True

    def __init__(self, margin: float = 6) -> None:
        if not margin >= 0:
            raise InputError(f"headroom's margin must be 0 blocks or more, not {margin}")
        self.margin = margin

    def allocate(self, requested: Floats | None, context: Floats | None) -> Floats:
        if requested is None:
            raise InputError("headroom needs requested; mbrl and forecast work without it")
        return requested + self.margin
