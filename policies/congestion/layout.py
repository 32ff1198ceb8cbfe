"""QLCC's states, actions and records, as data for the simulator and the kernel alike.

Everything is a whole number, because the kernel has no floating point. Times are microseconds,
rates are packets per 1,000 seconds, and fractions are thousandths.
"""

import math
from typing import NamedTuple

import numpy as np

#: An action sets the window to this multiple of (recent delivery rate × empty round trip).
GAINS = (800, 880, 940, 990, 1030, 1070, 1120, 1180, 1250, 1350, 1500, 1700)

#: The state's features, and the edges between their bins.
EDGES = {
    # The round's mean round-trip time above the base, as a fraction of the base.
    "queue": (10, 45, 80, 120, 180, 270, 400, 700),
    # The path's unevenness in that time from round to round, as a fraction of the base.
    "jitter": (10, 60, 150),
    # The last action's gain: its effect has not come back yet.
    "gain": (1000, 1200, 1300),
    # The round's delivery rate, as a fraction of the recent rate.
    "trend": (900, 1000, 1100),
    # The fraction of packets lost lately.
    "loss": (80,),
}
SHAPE = tuple(len(edges) + 1 for edges in EDGES.values())
STATES = math.prod(SHAPE)
MOST_EDGES = max(SHAPE) - 1

#: The kinds of path: a window of a few packets, a steady path, and one that flickers.
PATHS = ("small", "smooth", "rough")


class Constant(NamedTuple):
    #: For each kind of path, what a table has if it brings no constants of its own.
    hand_set: tuple[int, int, int]
    least: int
    most: int


#: What the sender's rules need to know. Training chooses them, within these limits.
CONSTANTS = {
    # Packets added to the window. They are worth more to a slow flow, so shares converge.
    # Training would take fewer, as its episodes are too short to show the drift that follows.
    "share": Constant((1050, 1050, 1050), 1000, 3000),
    # The part of the empty round trip that the window covers.
    "horizon": Constant((950, 1000, 1000), 700, 1400),
    # How far the rate moves toward a round's higher one, and toward its lower one.
    "rise": Constant((333, 333, 420), 80, 950),
    "fall": Constant((333, 333, 190), 30, 700),
    # How far the empty round trip moves toward a round's shorter one.
    "base_fall": Constant((83, 83, 333), 10, 500),
    # The most queue that is kept against flicker, and the share of packets that should find none.
    "most_headroom": Constant((400, 400, 400), 0, 1000),
    "unqueued": Constant((380, 380, 380), 50, 800),
    # The gain in a drain, and the least gain while the rate has sagged.
    "drain_gain": Constant((750, 750, 750), 500, 900),
    "recovery_gain": Constant((1350, 1350, 1350), 1000, 2000),
    # Pacing, as a multiple of the window's own rate.
    "pacing_gain": Constant((1150, 1150, 1150), 700, 1600),
    # How far the empty round trip moves toward a longer one that jitter explains, after a sag.
    "base_rise": Constant((200, 200, 200), 0, 800),
    # The gain in a drain on the clock, while the empty round trip is in doubt.
    "doubt_gain": Constant((450, 450, 450), 100, 900),
    # The gain in the start, and the round trip, over the empty one, that may end it.
    "start_gain": Constant((2500, 2500, 2500), 1800, 3000),
    "start_queue": Constant((1500, 1500, 1500), 1100, 2200),
}
#: What else a round shows. Each signal has a learned weight on the gain, and one on the pacing.
SIGNALS = (
    "always",
    "queue",
    "smoothed_queue",
    "standing_queue",
    "slope",
    "trend",
    "growth",
    "last_gain",
    "fewness",
    "jitter",
    "loss",
    "raised_base",
    "before_handover",
    "after_handover",
)
#: A sender is told of a planned handover this many seconds ahead.
NOTICE_S = 0.5


def integers(names: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in names.split()])


POLICY = np.dtype(
    [
        ("gains", np.int64, len(GAINS)),
        ("bins", np.int64, len(SHAPE)),
        ("edges", np.int64, len(SHAPE) * MOST_EDGES),
        ("table", np.int64, STATES),
        ("constants", np.int64, len(PATHS) * len(CONSTANTS)),
        ("gain_weights", np.int64, len(PATHS) * len(SIGNALS)),
        ("pacing_weights", np.int64, len(PATHS) * len(SIGNALS)),
    ]
)

#: What one acknowledgement tells the sender.
ACK = integers(
    "now "  # on a clock that hosts share, so that their flows drain a queue together
    "rtt "  # of the newest packet acknowledged; 0 if that was a retransmission
    "delivered lost "  # packets, since the last acknowledgement
    "limited "  # 1 if the application had too little to send
    "hint"  # when either end last handed over, or is about to
)

#: One flow's memory. It starts as zeros.
SENDER = integers(
    # What the sender decides.
    "pacing window carry state action gain_shift pacing_shift "
    # The round being measured.
    "phase round_start sample_from rtt_sum samples round_least "
    "unqueued squares delivered lost limited "
    # Estimates of the path.
    "rounds path rate slow_rate record best rtt smooth slope jitter base low loss trend batch trim "
    # Draining the queue, to measure the base again.
    "drain_start drain_delivered tick on_tick heard hint forced restored doubt high peak flat "
    # Telling a meter from random loss.
    "epoch_start epoch_delivered epoch_lost random_loss excess suspect_loss ceiling raises "
    # Sharing with flows that fill the queue.
    "floor last_floor least last_least most drained "
    "rivalry rival_window rival_peak rival_since rival_cut"
)
