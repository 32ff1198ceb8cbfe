"""Tells a meter's loss from random loss."""

from numba import njit

from policies.congestion.sender.terms import (
    MIN_RATE,
    ONE,
    SCALE,
    STARTING,
    Ack,
    Sender,
)

#: More loss than this is always put to the test again. Making up for loss that a meter causes
#: would otherwise keep up the very loss that looks random.
MOST_RANDOM_LOSS = 340


@njit(cache=True)
def suspect_meter(s: Sender, ack: Ack) -> int:
    """In the start, a round that loses more than random loss ever would has overrun a meter."""
    if s.phase != STARTING or s.lost < 16 or 5 * s.lost < 4 * s.delivered:
        return 0
    s.suspect_loss = ONE * s.lost // (s.lost + s.delivered)
    # The rounds before this one also had the meter's burst.
    s.rate = max(min(s.rate, s.delivered * SCALE // (ack.now - s.round_start)), MIN_RATE)
    s.ceiling = max(s.rate * 9 // 10, MIN_RATE)
    s.loss = 0
    return 1


@njit(cache=True)
def watch_loss(s: Sender, ack: Ack) -> int:
    """Hold the rate under a meter, which drops without queueing.

    When loss rises, send less than was getting through. A meter's loss then stops, and the
    ceiling stays and creeps up. Random loss goes on, and is put up with from then on.
    """
    packets = s.epoch_delivered + s.epoch_lost
    elapsed = ack.now - s.epoch_start
    if s.phase == STARTING or s.raises < 0:
        # These packets left before the rate was found, or before the ceiling came down.
        s.raises = 0
    elif packets < (128 if s.suspect_loss and s.epoch_lost < 8 else 48) or elapsed < 100_000:
        return 0
    elif s.suspect_loss:
        loss = ONE * s.epoch_lost // packets
        s.random_loss = loss
        if 4 * loss > s.suspect_loss:
            s.random_loss = min((loss + s.suspect_loss) // 2, 350)
            s.ceiling = s.ceiling * 11 // 10 * ONE // (ONE - s.random_loss)
            s.raises = 10
        s.suspect_loss = 0
    else:
        # A cumulative sum of losses beyond those expected, in thousandths of a packet.
        expected = packets * min(s.random_loss * 4 // 3 + 20, MOST_RANDOM_LOSS)
        s.excess = max(s.excess + ONE * s.epoch_lost - expected, 0)
        s.raises = min(s.raises + 1, 50)
        s.ceiling += s.ceiling * s.raises // 100
        if s.excess > 5 * ONE + 20 * s.random_loss:
            s.suspect_loss = ONE * s.epoch_lost // packets
            s.ceiling = max(s.epoch_delivered * SCALE // elapsed * 9 // 10, MIN_RATE)
            s.excess = 0
            s.raises = -1
        elif s.ceiling > 4 * s.rate:
            s.ceiling = 0
    s.epoch_start = ack.now
    s.epoch_delivered = s.epoch_lost = 0
    return 0
