"""The simulator's memory, as records that compiled code changes in place. Times are seconds."""

import numpy as np

from policies.congestion.layout import ACK, SENDER

QLCC, PAPER, NEWRENO, CUBIC, COMPOUND = range(5)
#: A full Ethernet frame, and the TCP payload in it.
FRAME_BYTES, PAYLOAD_BYTES = 1514, 1448
#: More packets than a flow may have in flight.
RING = 1 << 14


def _fields(reals: str, counts: str) -> list[tuple[str, type]]:
    return [(name, np.float64) for name in reals.split()] + [
        (name, np.int64) for name in counts.split()
    ]


LINK = np.dtype(
    _fields(
        # Settings; rates are packets a second.
        "bin_s history_s loss meter_rate meter_burst noise_s gather_s clock_s "
        "explore delay_weight first_handover_s handover_every_s "
        # The bottleneck, and the capacity that it has had and has left idle.
        "now free_at arrived_at tokens tokens_at served idle",
        "queue_head queue_tail logged hint paper_learns",
    )
)

FLOW = np.dtype(
    [
        *_fields(
            "start_s stop_s extra_s send_at burst_s returned_at ack_due timer_at "
            "cwnd pacing srtt min_rtt "
            # Loss-based algorithms.
            "ssthresh peak epoch_at reno_cwnd dwnd round_min_rtt "
            # The paper's method.
            "ack_ewma send_ewma acked_at acked_sent_at round_rtt_sum "
            # Totals, and their values at the last decision.
            "wait_sum decided_at capacity_before idle_before wait_before",
            "algorithm sent resolved ack_head ack_tail unacked holes resend recover "
            "backoff burst segments round_end round_packets state action "
            "passed passed_before all_before",
        ),
        ("sender", SENDER),
        ("ack", ACK),
        ("sent_at", np.float64, RING),
        ("was_dropped", np.int8, RING),
        ("was_resent", np.int8, RING),
        ("ack_at", np.float64, RING),
        ("ack_upto", np.int64, RING),
    ],
    align=True,
)

#: One of the table's decisions, with the reward that the flow's decision before it earned.
DECISION = np.dtype(_fields("time_s reward", "flow state action"))
