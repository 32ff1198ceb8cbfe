"""The arrays that the link loop shares with the Python that steers it."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emulation.access import ACCESS, NO_ACCESS
from skyslice.addresses import STATION_MASK, station_bits
from skyslice.arrays import Floats, Ints
from skyslice.record.rows import LinkDrop
from skyslice.slices import Direction

#: The links' own causes, and then the machine's: no free buffer, and a send that failed.
DROP_CAUSES = (*(cause.value for cause in LinkDrop), "buffer", "send")
DOWN, QUEUE_FULL, LOSS = map(DROP_CAUSES.index, (LinkDrop.DOWN, LinkDrop.QUEUE, LinkDrop.LOSS))
#: Room for three MPLS labels around a full packet.
MTU = 1600
LONGEST_FRAME, FRAME_BYTES = MTU + 14, 1664
BATCH = 64
#: Frames that follow each other this closely reach a switch in batches, to save CPU.
BATCH_NS = 1_000_000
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
        ("batch_ns", "i8"),  # `BATCH_NS`, or 0 at a router
        ("answers_expiry", "i8"),  # as `expiry` says
        ("lead_ns", "i8"),  # how early a switch is given frames, as no link follows to make up on
        ("is_cable", "i8"),  # it joins a host to its station, and takes no time
        ("peer", "i8"),  # -1 while the link is down
        # At a station's switch: the radio queue of the host behind it, or at an antenna the
        # first of the station's downlink queues. -1 elsewhere.
        ("radio", "i8"),
        ("host_radio", "i8"),  # at a host: its downlink queue
        ("rate_bps", "f8"),
        ("most_bps", "f8"),  # a limit on its trace's rate
        ("delay_s", "f8"),
        ("jitter_s", "f8"),
        ("access", "i8"),  # its key in `emulation.access`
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
        ("control_bytes", "i8"),  # of frames that are of no slice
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
        ("is_retracing", "i8"),  # it is going back the way that the frame with its key came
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
#: One for each station, direction and slice, in the order of a flattened array about slicing.
RADIO = np.dtype(
    [
        ("rate_bps", "f8"),  # its grant, or 0 while it has none and lets everything pass
        ("tokens", "f8"),  # bytes that it may send; below 0 while the last frame is being sent
        ("filled_ns", "i8"),
        ("station_bits", "i8"),
        ("first_terminal", "i8"),
        ("terminals", "i8"),
        ("backlogged", "i8"),  # how many of them have frames waiting
        ("turn", "i8"),  # that of the terminal that was served last
        ("queued_packets", "i8"),
        ("queued_bytes", "i8"),
        # The rest are counters.
        *((name, "i8") for name in ("offered_packets", "offered_bytes")),
        *((name, "i8") for name in ("dropped_packets", "dropped_bytes")),
        *((name, "i8") for name in ("sent_packets", "sent_bytes", "waited_ns")),
    ],
    align=True,
)
#: One terminal's part of one radio queue.
TERMINAL = np.dtype(
    [
        *((name, "i8") for name in ("head", "tail", "queued_bytes", "offered_bytes")),
        ("turn", "i8"),  # the lowest is served next, and grows by the bytes sent
        ("waiting_since_ns", "i8"),
        ("tcp_data_ns", "i8"),  # when TCP data last had to wait
        ("own_port", "i8"),  # in a downlink: where its own programs are, or -1
    ],
    align=True,
)
RADIO_SETTINGS = np.dtype([("slices", "i8"), ("station_mask", "i8"), ("buffer_s", "f8")])
#: A frame handed to a switch: when it was due there, and the ends of the link that brought it.
HANDED = np.dtype([(name, "i8") for name in ("key", "due_ns", "port", "peer")], align=True)
#: The port by which a frame came to a node.
STEP = np.dtype([("key", "i8"), ("port", "i8")], align=True)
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
    #: The class of each value of the byte that names a frame's slice.
    classes: Ints
    frames: NDArray[Any]
    data: Ints
    free: Ints
    #: A heap of (time, what): a frame to deliver, or −1 − sender for one that is free to send.
    #: The senders are the ports, and then the radio queues.
    events: Ints
    handed: NDArray[Any]
    steps: NDArray[Any]
    #: For each node, the latest time at which a frame that it was given early is due.
    promised_ns: Ints
    journeys: NDArray[Any]
    #: Rows of (rate in bit/s, delay in seconds).
    traces: Floats
    #: How long after its time each frame was sent.
    lateness: Ints
    #: How long after a frame was due at a switch it came out again.
    transit: Ints
    access: NDArray[Any]
    radio_settings: NDArray[Any]
    radios: NDArray[Any]
    terminals: NDArray[Any]


class RadioLayout(NamedTuple):
    """The stations' radios. By default there are none."""

    #: How many each station has.
    terminals: Sequence[int] = ()
    slices: int = 1
    station_mask: int = STATION_MASK
    buffer_s: float = 0.0


NO_RADIOS = RadioLayout()


def make_tables(
    ports: int,
    nodes: int,
    frames: int,
    classes: Ints,
    traces: Floats,
    layout: RadioLayout = NO_RADIOS,
) -> Tables:
    radios = _make_radios(layout)
    tables = Tables(
        loop=np.zeros(1, LOOP),
        ports=np.zeros(ports, PORT),
        # A change of priorities may give every slice a class of its own, after that of no slice.
        queues=np.zeros((ports, max(classes.max() + 1, layout.slices + 1)), QUEUE),
        classes=classes,
        frames=np.zeros(frames, FRAME),
        # Filled, so that no page is first touched while a frame waits.
        data=np.full((frames, FRAME_BYTES), 1, np.uint8),
        free=np.arange(frames),
        events=np.ones((frames + ports + len(radios), 2), np.int64),
        handed=np.ones(1 << 16, HANDED),
        steps=np.ones(1 << 16, STEP),
        promised_ns=np.zeros(nodes, np.int64),
        journeys=np.full(JOURNEYS, -1, JOURNEY),
        traces=traces,
        lateness=np.zeros(BINS, np.int64),
        transit=np.zeros(BINS, np.int64),
        radio_settings=np.array(
            [(layout.slices, layout.station_mask, layout.buffer_s)], RADIO_SETTINGS
        ),
        radios=radios,
        access=np.zeros(len(Direction), ACCESS),
        terminals=np.zeros(radios["terminals"].sum(), TERMINAL),
    )
    tables.loop["free"] = frames
    tables.ports["peer"] = tables.ports["radio"] = tables.ports["host_radio"] = -1
    tables.ports["access"] = NO_ACCESS
    tables.terminals["own_port"] = -1
    tables.ports["rate_bps"], tables.ports["batch_ns"] = 1e9, BATCH_NS
    tables.ports["most_bps"] = np.inf
    tables.ports["queue_packets"] = 1000
    return tables


def _make_radios(layout: RadioLayout) -> NDArray[Any]:
    stations = np.repeat(np.arange(len(layout.terminals)), len(Direction) * layout.slices)
    radios = np.zeros(len(stations), RADIO)
    radios["station_bits"] = [station_bits(station) for station in stations.tolist()]
    radios["terminals"] = np.take(layout.terminals, stations)
    radios["first_terminal"] = radios["terminals"].cumsum() - radios["terminals"]
    return radios


def quantile_s(histogram: Ints, share: float) -> float:
    """A quantile of a histogram of times; 0 for an empty one."""
    if not (total := histogram.sum()):
        return 0.0
    return (int(np.searchsorted(np.cumsum(histogram), share * total)) + 0.5) * BIN_NS / 1e9
