"""Holds δ for each slice, by setting the price in blocks that it pays to avoid a violation.

Every window earns δ of credit and every violation costs 1, so the SLA has held so far exactly when
the credit is not negative. A slice aims below δ until it has a reserve, and above δ beyond it.
"""

import numpy as np
from numba import njit

LEDGER = np.dtype(
    [
        (name, float)
        for name in (
            "credit",
            "earned",  # δ × windows
            "tail",  # the recent length of the forecasts' tails, in blocks
            "usual_tail",  # the same over a long time
            "markup",  # log of the correction that makes the forecast risk average the aim
            "seen",  # recent violations of the wishes
            "foreseen",  # how many the forecasts expected
            "price",  # in this window, like the next two
            "wish",
            "risk",  # the forecast probability that the peak exceeds the wish
        )
    ]
)
#: The reserve, in violations, starts at `RESERVE` and grows by a share of what was earned.
RESERVE = 3.0
RESERVE_GROWTH = 0.015
MAX_RESERVE = 8.0
#: How fast the aim falls as the reserve is used, and rises beyond it.
CAUTION = 1.6
BOLDNESS = 0.8
#: How fast it falls with each violation of debt.
DEBT_CAUTION = 0.5
#: Debt past these is written off, so that an overload does not make a slice greedy for ever. The
#: second is for violations that came of a short pool or a ceiling, which no price would cure.
MAX_DEBT = 20.0
MAX_SHORTAGE_DEBT = 2.0
#: Forecasts are checked over about `RECORD` violations, with `BENEFIT` more taken on trust.
RECORD = 30.0
BENEFIT = 10.0
#: No window's forecast risk may exceed this multiple of δ, however cheap that would be.
MAX_RISK = 10.0
#: The markup moves slowly, but rises faster while the slice is in debt. A faster one winds up on
#: jumps that no blocks would have covered, and then overpays for hundreds of windows.
MARKUP_RATE = 0.001
URGENCY = 2.0
MAX_EXCESS = 3.0
MIN_MARKUP = -1.0
MAX_MARKUP = 5.0
TAIL_RATE = 0.05
USUAL_TAIL_RATE = 0.002
#: The aim follows this power of tail ÷ usual tail, taken to be within a factor of `MAX_WILDNESS`.
#: So credit is saved in calm spells, where safety is cheap, and spent in wild ones.
WILDNESS_POWER = 0.7
MAX_WILDNESS = 5.0


@njit(cache=True)
def _reserve(account: np.void) -> float:
    return min(RESERVE + RESERVE_GROWTH * account["earned"], MAX_RESERVE)


@njit(cache=True)
def aim(account: np.void, delta: float) -> float:
    """The forecast risk to aim at for now: lower if the forecasts have been too hopeful."""
    trust = min((account["foreseen"] + BENEFIT) / (account["seen"] + BENEFIT), 1.0)
    wildness = account["tail"] / account["usual_tail"] if account["usual_tail"] > 0 else 1.0
    risk = delta * trust * min(max(wildness, 1 / MAX_WILDNESS), MAX_WILDNESS) ** WILDNESS_POWER
    filled = account["credit"] / _reserve(account)
    if filled >= 1:
        return risk * (1 + BOLDNESS * (filled - 1))
    debt = min(account["credit"], 0.0)
    return risk * np.exp(CAUTION * (max(filled, 0.0) - 1) + DEBT_CAUTION * debt)


@njit(cache=True)
def set_price(account: np.void, delta: float, tail: float) -> None:
    """Under an exponential tail of length θ, the price θ / ρ buys the violation rate ρ."""
    young = min(3 * delta / (delta + account["earned"]), 1.0)
    account["tail"] += max(TAIL_RATE, young) * (tail - account["tail"])
    account["usual_tail"] += max(USUAL_TAIL_RATE, young) * (tail - account["usual_tail"])
    account["price"] = np.exp(account["markup"]) * account["tail"] / aim(account, delta)


@njit(cache=True)
def settle(account: np.void, delta: float, violated: bool, blocks: int) -> None:
    """Book a window in which the slice had these blocks."""
    unhindered = blocks >= account["wish"] and account["risk"] <= MAX_RISK * delta
    misjudged = violated and unhindered
    excess = min(account["risk"] / aim(account, delta) - 1, MAX_EXCESS)
    if excess > 0 and account["credit"] < 0:
        excess *= URGENCY
    account["markup"] = min(max(account["markup"] + MARKUP_RATE * excess, MIN_MARKUP), MAX_MARKUP)
    fading = 1 - delta / RECORD
    account["seen"] = fading * account["seen"] + misjudged
    account["foreseen"] = fading * account["foreseen"] + min(account["risk"], MAX_RISK * delta)
    account["earned"] += delta
    credit = min(account["credit"] + delta, 4 * _reserve(account))
    if violated:
        credit = min(credit, max(credit - 1, -MAX_DEBT if misjudged else -MAX_SHORTAGE_DEBT))
    account["credit"] = credit
