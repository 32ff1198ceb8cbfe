"""Arithmetic that gives the same bits on every processor.

Routers choose among paths that are equally good, or nearly so. A difference in the last bit of a
sum picks another path, and a few rounds of the solver later the whole answer is another. BLAS
(NumPy's `@`) and Numba's `fastmath` both order their sums by the width of the processor's vectors,
so routing uses neither on floating-point numbers.
"""

from dataclasses import replace

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.graph import Graph


def dot(a: Floats, b: Floats | Ints) -> float:
    """`a @ b`, added up in the one order that NumPy's own sum always takes."""
    return float(np.add.reduce(a * b))


def rounded(values: Floats) -> Floats:
    """The values to seven digits, for inputs that come from `sin`, `exp` and their like.

    The last bits of those functions depend on the processor and the C library. Rounding also
    makes links that are equally long by symmetry exactly equal.
    """
    return values.astype(np.float32).astype(float)


def with_rounded_delays(graph: Graph) -> Graph:
    return replace(graph, delay_s=rounded(graph.delay_s))
