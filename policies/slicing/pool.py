"""Shares a pool that is short: guarantees first, then priority, then in proportion."""

from collections.abc import Callable, Sequence

import numpy as np

from skyslice.arrays import Ints

#: From the slices of the tier that is cut, their floors, wishes and room, to lower wishes.
Economise = Callable[[Ints, Ints, Ints, int], Ints]


def even_split(budget: int, slices: int) -> Ints:
    return budget // slices + (np.arange(slices) < budget % slices)


def project(wanted: Ints, room: int) -> Ints:
    """Eq. 13: scale wishes down to `room`. What rounding frees goes to the largest remainders."""
    total = wanted.sum()
    if total <= room:
        return wanted
    blocks, remainders = np.divmod(wanted * room, total)
    blocks[np.argsort(-remainders, kind="stable")[: room - blocks.sum()]] += 1
    return blocks


def priority_tiers(priority: Ints) -> list[Ints]:
    """The slices of each priority, highest first."""
    order = np.argsort(-priority, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(priority[order])) + 1)


def share(
    wanted: Ints,
    floor: Ints,
    tiers: Sequence[Ints],
    budget: int,
    economise: Economise | None = None,
) -> Ints:
    """Serve each tier's floors, then each tier's wishes, until the budget runs out.

    No wish may be below its floor. The tier whose wishes do not fit may first lower them:
    `economise(slices, floors, wishes, room)`.
    """
    blocks = np.zeros_like(wanted)
    for claims in (floor, wanted):
        for tier in tiers:
            held, claim = blocks[tier], claims[tier]
            extra = int((claim - held).sum())
            if extra > budget:
                if economise and claims is wanted:
                    room = budget + int(held.sum())
                    claim = np.clip(economise(tier, held, claim, room), held, claim)
                blocks[tier] += project(claim - held, budget)
                return blocks
            blocks[tier] = claim
            budget -= extra
    return blocks
