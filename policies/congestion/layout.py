"""QLCC's states, actions and records, as data for the simulator and the kernel alike.

Everything is a whole number, because the kernel has no floating point. Times are microseconds,
rates are packets per 1,000 seconds, and fractions are thousandths.
"""

import math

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


def integers(names: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in names.split()])


POLICY = np.dtype(
    [
        ("gains", np.int64, len(GAINS)),
        ("bins", np.int64, len(SHAPE)),
        ("edges", np.int64, len(SHAPE) * MOST_EDGES),
        ("table", np.int64, STATES),
    ]
)

#: What one acknowledgement tells the sender.
ACK = integers(
    "now "  # on a clock that hosts share, so that their flows drain a queue together
    "rtt "  # of the newest packet acknowledged; 0 if that was a retransmission
    "delivered lost "  # packets, since the last acknowledgement
    "limited "  # 1 if the application had too little to send
    "hint"  # when either end last handed over
)

#: One flow's memory. It starts as zeros.
SENDER = integers(
    # What the sender decides.
    "pacing window carry state action "
    # The round being measured.
    "phase round_start sample_from rtt_sum samples unqueued squares delivered lost limited "
    # Estimates of the path.
    "rate best rtt smooth slope jitter base low loss trend batch trim "
    # Draining the queue, to measure the base again.
    "tick on_tick heard hint forced high peak flat "
    # Telling a meter from random loss.
    "epoch_start epoch_delivered epoch_lost random_loss excess suspect_loss ceiling raises "
    # Sharing with flows that fill the queue.
    "floor least last_least drained rivalry rival_window rival_peak rival_since rival_cut"
)


def policy_record(table: np.ndarray) -> np.ndarray:
    """A table of actions, with the edges and gains that give it meaning, as one POLICY."""
    record = np.zeros(1, POLICY)
    record["gains"], record["bins"], record["table"] = GAINS, SHAPE, table.ravel()
    for row, edges in zip(record["edges"].reshape(len(SHAPE), -1), EDGES.values(), strict=True):
        row[:] = np.iinfo(np.int64).max
        row[: len(edges)] = edges
    return record
