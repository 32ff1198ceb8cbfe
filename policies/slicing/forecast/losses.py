"""Holds each slice's loss objective: the share of its demand that may go unserved.

Every window earns that share of its peak as credit and pays for the blocks that it lacked, so the
objective has held so far exactly when the credit is not negative. One burst can cost more than
many windows earn, so the credit is measured against the worst rise that the slice has shown.
"""

import numpy as np
from numba import njit

#: Both are in blocks. A rise is the peak less the request.
LOSSES = np.dtype([("credit", float), ("worst_rise", float)])
#: The objective of a slice that has none.
NO_OBJECTIVE = 1.0
#: The worst rise fades by this share in each window.
WORST_FADE = 0.0002
#: The reserve, and the bounds of the credit, in worst rises. Debt past its bound is written off.
LOSS_RESERVE = 3.0
MAX_LOSS_CREDIT = 4.0
MAX_LOSS_DEBT = 2.0
#: With the reserve empty, the risk allowed in a window is e to this power lower.
LOSS_CAUTION = 5.0
#: The next record is taken to be this multiple of the worst rise.
NEXT_RECORD = 1.3


@njit(cache=True)
def risk_share(account: np.void, loss: float) -> float:
    """The part of its usual limit on P(violation) that the slice can afford now.

    One more block saves P(violation) blocks of loss, so the same limit in every window is the
    cheapest way to lose less.
    """
    if loss >= NO_OBJECTIVE or account["worst_rise"] == 0:
        return 1.0
    filled = account["credit"] / (LOSS_RESERVE * account["worst_rise"])
    return np.exp(LOSS_CAUTION * min(filled - 1, 0.0))


@njit(cache=True)
def cover(account: np.void, loss: float, requested: float) -> float:
    """The fewest blocks with which the credit could pay for a record rise that nothing foretold."""
    record = NEXT_RECORD * account["worst_rise"]
    if loss >= NO_OBJECTIVE or account["credit"] >= record:
        return 0.0
    peak = requested + record
    return np.ceil(min((1 - loss) * peak - account["credit"], peak))


@njit(cache=True)
def settle_loss(account: np.void, loss: float, peak: float, rise: float, blocks: int) -> None:
    """Book a window in which the slice had these blocks."""
    worst = max(rise, (1 - WORST_FADE) * account["worst_rise"])
    account["worst_rise"] = worst
    if loss < NO_OBJECTIVE:
        credit = account["credit"] + loss * peak - max(peak - blocks, 0.0)
        account["credit"] = min(max(credit, -MAX_LOSS_DEBT * worst), MAX_LOSS_CREDIT * worst)
