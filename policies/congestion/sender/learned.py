"""What training chose: the constants, the table's action, and the signals' corrections to it."""

from numba import njit

from policies.congestion.layout import CONSTANTS, MOST_EDGES, SIGNALS
from policies.congestion.sender.terms import ONE, SCALE, Ack, Policy, Sender

CONSTANT_COUNT, SIGNAL_COUNT = len(CONSTANTS), len(SIGNALS)
(
    SHARE,
    HORIZON,
    RISE,
    FALL,
    BASE_FALL,
    MOST_HEADROOM,
    UNQUEUED,
    DRAIN_GAIN,
    RECOVERY_GAIN,
    PACING_GAIN,
    BASE_RISE,
    DOUBT_GAIN,
    START_GAIN,
    START_QUEUE,
) = range(CONSTANT_COUNT)
(
    ALWAYS,
    QUEUE,
    SMOOTHED_QUEUE,
    STANDING_QUEUE,
    SLOPE,
    TREND,
    GROWTH,
    LAST_GAIN,
    FEWNESS,
    JITTER,
    LOSS,
    RAISED_BASE,
    BEFORE_HANDOVER,
    AFTER_HANDOVER,
) = range(SIGNAL_COUNT)


@njit(cache=True)
def constant(s: Sender, p: Policy, which: int) -> int:
    return p.constants[s.path * CONSTANT_COUNT + which]


@njit(cache=True)
def chosen_gain(s: Sender, p: Policy) -> int:
    return min(max(p.gains[s.action] + s.gain_shift, 500), 2500)


@njit(cache=True)
def choose(s: Sender, p: Policy, ack: Ack, jitter: int) -> int:
    """Look up the round's state, and weigh its signals."""
    queue = ONE * (s.rtt - s.base) // s.base
    last_gain = chosen_gain(s, p)
    state = classify(p, 0, 0, queue)
    state = classify(p, state, 1, ONE * jitter // s.base)
    state = classify(p, state, 2, last_gain)
    state = classify(p, state, 3, s.trend)
    s.state = classify(p, state, 4, s.loss // ONE)
    s.action = p.table[s.state]
    s.gain_shift = s.pacing_shift = 0
    weigh(s, p, ALWAYS, ONE // 4)
    weigh(s, p, QUEUE, queue)
    weigh(s, p, SMOOTHED_QUEUE, ONE * (s.smooth - s.base) // s.base)
    weigh(s, p, STANDING_QUEUE, ONE * (min(s.round_least, s.rtt) - s.floor) // s.base)
    weigh(s, p, SLOPE, ONE * s.slope // s.base)
    weigh(s, p, TREND, s.trend - ONE)
    weigh(s, p, GROWTH, ONE * s.rate // max(s.slow_rate, 1) - ONE)
    weigh(s, p, LAST_GAIN, last_gain - ONE)
    weigh(s, p, FEWNESS, 2 * ONE * SCALE // (s.rate * s.base))
    weigh(s, p, JITTER, ONE * s.jitter // s.base)
    weigh(s, p, LOSS, s.loss // ONE)
    weigh(s, p, RAISED_BASE, ONE * (s.base - s.floor) // s.base)
    if ack.now < ack.hint and ack.hint - ack.now < 2 * s.rtt:
        weigh(s, p, BEFORE_HANDOVER, ONE)
    if ack.now - s.hint < 12 * s.base:
        weigh(s, p, AFTER_HANDOVER, ONE)
    return 0


@njit(cache=True)
def classify(p: Policy, state: int, feature: int, value: int) -> int:
    """Append one feature's bin to a state's number."""
    state *= p.bins[feature]
    for edge in range(MOST_EDGES):
        if value < p.edges[feature * MOST_EDGES + edge]:
            return state + edge
    return state + MOST_EDGES


@njit(cache=True)
def weigh(s: Sender, p: Policy, signal: int, value: int) -> int:
    value = min(max(value, -ONE), ONE)
    s.gain_shift += value * p.gain_weights[s.path * SIGNAL_COUNT + signal] // ONE
    s.pacing_shift += value * p.pacing_weights[s.path * SIGNAL_COUNT + signal] // ONE
    return 0
