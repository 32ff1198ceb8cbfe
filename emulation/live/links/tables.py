"""The arrays that the link loop shares with the Python that steers it."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyslice.arrays import Floats, Ints
from skyslice.record.rows import LinkDrop

#: The links' own causes, and then the machine's: no free buffer, and a send that failed.
DROP_CAUSES = (*(cause.value for cause in LinkDrop), "buffer", "send")
DOWN, QUEUE_FULL, LOSS = map(DROP_CAUSES.index, (LinkDrop.DOWN, LinkDrop.QUEUE, LinkDrop.LOSS))
#: Room for three MPLS labels around a full packet.
MTU = 1600
LONGEST_FRAME, FRAME_BYTES = MTU + 14, 1664
BATCH = 64
#: Interface index of port 0. The kernel holds back a carrier change for up to a second when the
#: two ends of a veth have the same index, so ours start beyond any index that a switch uses.
FIRST_IFINDEX = 100_000
#: Histograms of time have bins this wide; the last bin takes everything longer.
BIN_NS = 10_000
BINS = 5001


class Offload(IntEnum):
    """Which of a switch's frames the loop forwards by itself."""

    NOTHING = 0
    #: Those that meet no meter, and no rule that only Open vSwitch can carry out.
    SOME = 1
    ALL = 2


#: One for each veth. Settings and counters are about the frames that enter the loop from it.
PORT = np.dtype(
    [
        ("node", "i8"),
        ("forwards", "i8"),  # a switch whose time in handling a frame is made up on the next link
        ("number", "i8"),  # in OpenFlow, at its switch
        ("offload", "i8"),  # its switch's
        ("lead_ns", "i8"),  # how early a switch is given frames, as no link follows to make up on
        ("is_cable", "i8"),  # it joins a host to its station, and takes no time
        ("peer", "i8"),  # -1 while the link is down
        ("rate_bps", "f8"),
        ("most_bps", "f8"),  # a limit on its trace's rate
        ("delay_s", "f8"),
        ("jitter_s", "f8"),
        ("loss", "f8"),
        ("queue_packets", "i8"),
        ("turn_packets", "i8"),  # if set, the classes take turns, and each queues this many
        ("turn", "i8"),
        ("trace_first", "i8"),
        ("trace_bins", "i8"),
        ("trace_bin_ns", "i8"),
        ("trace_origin_ns", "i8"),
        ("free_ns", "i8"),
        ("last_entered_ns", "i8"),
        ("last_due_ns", "i8"),
        ("last_release_ns", "i8"),
        ("queued", "i8"),
        ("most_queued", "i8"),
        ("packets", "i8"),
        ("bytes", "i8"),
        *((f"dropped_{cause}", "i8") for cause in DROP_CAUSES),
    ],
    align=True,
)
FRAME = np.dtype(
    [
        *((name, "i8") for name in ("size", "port", "peer", "entered_ns", "due_ns", "key", "next")),
        ("journey", "i8"),  # a probe's row in `journeys`, or -1
        ("early_port", "i8"),  # the ends of the link that it left early and is still on, or -1
        ("early_peer", "i8"),
    ],
    align=True,
)
#: What the links have done to one probe and its echo, and where it was last seen.
JOURNEY = np.dtype(
    [
        ("probe", "i8"),
        ("on_links_ns", "i8"),  # queueing, sending, light, jitter and traces
        ("seen_ns", "i8"),
        ("node", "i8"),
        ("next_node", "i8"),  # the far end of the link that it is on, or -1 while in a switch
        ("dropped", "i8"),  # the index in DROP_CAUSES, or -1
    ],
    align=True,
)
#: Room for all the probes of the longest `record.interval_s`.
JOURNEYS = 1 << 17
QUEUE = np.dtype([(name, "i8") for name in ("head", "tail", "length")], align=True)
#: A frame handed to a switch: when it was due there, and the ends of the link that brought it.
HANDED = np.dtype([(name, "i8") for name in ("key", "due_ns", "port", "peer")], align=True)
#: A hop is one frame's way through one switch: in the loop itself, or in Open vSwitch.
LOOP = np.dtype(
    [(name, "i8") for name in ("stop", "free", "events", "offloaded_hops", "switched_hops")],
    align=True,
)


class Tables(NamedTuple):
    loop: NDArray[Any]
    ports: NDArray[Any]
    #: Shape (ports, classes). Class 0 goes first.
    queues: NDArray[Any]
    #: The class of each value of the byte that names a destination's slice.
    classes: Ints
    frames: NDArray[Any]
    data: Ints
    free: Ints
    #: A heap of (time, what): a frame to deliver, or −1 − port for a port free to send.
    events: Ints
    handed: NDArray[Any]
    #: For each node, the latest time at which a frame that it was given early is due.
    promised_ns: Ints
    journeys: NDArray[Any]
    #: Rows of (rate in bit/s, delay in seconds).
    traces: Floats
    #: How long after its time each frame was sent.
    lateness: Ints
    #: How long after a frame was due at a switch it came out again.
    transit: Ints


def make_tables(ports: int, nodes: int, frames: int, classes: Ints, traces: Floats) -> Tables:
    tables = Tables(
        loop=np.zeros(1, LOOP),
        ports=np.zeros(ports, PORT),
        queues=np.zeros((ports, classes.max() + 1), QUEUE),
        classes=classes,
        frames=np.zeros(frames, FRAME),
        # Filled, so that no page is first touched while a frame waits.
        data=np.full((frames, FRAME_BYTES), 1, np.uint8),
        free=np.arange(frames),
        events=np.ones((frames + ports, 2), np.int64),
        handed=np.ones(1 << 16, HANDED),
        promised_ns=np.zeros(nodes, np.int64),
        journeys=np.full(JOURNEYS, -1, JOURNEY),
        traces=traces,
        lateness=np.zeros(BINS, np.int64),
        transit=np.zeros(BINS, np.int64),
    )
    tables.loop["free"] = frames
    tables.ports["peer"] = -1
    tables.ports["rate_bps"] = 1e9
    tables.ports["most_bps"] = np.inf
    tables.ports["queue_packets"] = 1000
    return tables


def quantile_s(histogram: Ints, share: float) -> float:
    """A quantile of a histogram of times; 0 for an empty one."""
    if not (total := histogram.sum()):
        return 0.0
    return (int(np.searchsorted(np.cumsum(histogram), share * total)) + 0.5) * BIN_NS / 1e9
