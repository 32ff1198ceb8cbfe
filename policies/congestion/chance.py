"""Random numbers kept in the link's record, so that simulations do not disturb each other."""

from typing import Any

from numba import njit


@njit(cache=True)
def uniform(link: Any) -> float:
    """The top 53 bits of Knuth's 64-bit linear congruential generator, in [0, 1)."""
    link.random = link.random * 6364136223846793005 + 1442695040888963407
    return ((link.random >> 11) & ((1 << 53) - 1)) / (1 << 53)
