"""The link loop's rules, on a clock that the test holds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emulation.live.links import events, physics
from emulation.live.links.tables import QUEUE_FULL, make_tables
from emulation.live.links.trail import PROBE_BYTES, read_trail
from skyslice.addresses import PATH_PROBE_PORT
from skyslice.workload.probing import PROBE_FRAME_BYTES

MS = 1_000_000


class Wire:
    """Two links in a row: ports 0–1 and 2–3, with a switch between ports 1 and 2."""

    def __init__(self, traces=((0, 0),), **settings):
        classes = np.zeros(256, np.int64)
        classes[2] = 1
        self.t = make_tables(4, 10, 256, classes, np.array(traces, float))
        self.t.ports["peer"], self.t.ports["node"] = [1, 0, 3, 2], [7, 8, 8, 9]
        for key, value in settings.items():
            self.t.ports[key] = value

    def send(self, now_ns, number=0, size=1250, port=0, slice_byte=1, frame=None):
        if frame is None:
            frame = bytearray(size)
            frame[12], frame[18], frame[31] = 0x08, number, slice_byte
        self.t.loop["free"] -= 1
        slot = self.t.free[self.t.loop["free"][0]]
        self.t.data[slot, : len(frame)] = np.frombuffer(frame, np.uint8)
        self.t.frames["size"][slot], self.t.frames["port"][slot] = len(frame), port
        physics.arrive(self.t, slot, now_ns)

    def receive(self, until_ns=10**12):
        """Each frame's time in ms, and its bytes."""
        found = []
        while self.t.loop["events"][0] and (now_ns := self.t.events[0, 0]) <= until_ns:
            while (slot := physics.next_delivery(self.t, now_ns)) >= 0:
                found.append((now_ns / MS, bytes(self.t.data[slot, : self.t.frames["size"][slot]])))
                physics.hand_over(self.t, slot)
                events.release(self.t, slot)
        return found


def times(frames):
    return pytest.approx([t_ms for t_ms, _ in frames], abs=1e-3)


def test_a_burst_leaves_at_the_rate_and_overflows_the_queue():
    wire = Wire(rate_bps=1e6, delay_s=0.02, queue_packets=2)
    for number in range(5):
        wire.send(0, number)
    assert times(wire.receive()) == [30, 40, 50]
    assert wire.t.ports["dropped_queue"].tolist() == [2, 0, 0, 0]


def test_a_higher_priority_goes_first():
    wire = Wire(rate_bps=1e6)
    for number, slice_byte in enumerate((2, 2, 2, 1, 1)):
        wire.send(0, number, slice_byte=slice_byte)
    assert [frame[18] for _, frame in wire.receive()] == [0, 3, 4, 1, 2]


def test_a_link_that_rain_has_closed_works_as_soon_as_the_rain_ends():
    wire = Wire(rate_bps=1e6)
    for number in (0, 1):
        wire.send(0, number)
    wire.t.ports["rate_bps"] = wire.t.ports["most_bps"] = 1000
    wire.send(5 * MS, 2)
    assert times(wire.receive(20 * MS)) == [10]
    wire.t.ports["rate_bps"], wire.t.ports["most_bps"] = 1e6, np.inf
    wire.send(20 * MS, 3)
    assert times(wire.receive()) == [30]
    assert wire.t.ports["dropped_queue"][0] == 2


def test_in_rain_priorities_take_turns_in_short_queues():
    wire = Wire(rate_bps=1e6, turn_packets=3)
    for number, slice_byte in enumerate((1, 1, 1, 1, 1, 2, 2)):
        wire.send(0, number, slice_byte=slice_byte)
    assert [frame[18] for _, frame in wire.receive()] == [0, 1, 5, 2, 6, 3]
    assert wire.t.ports["dropped_queue"][0] == 1


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 30), st.integers(64, 1500)), max_size=60)
)
def test_no_delay_or_jitter_reorders_a_link_and_no_buffer_leaks(steps):
    wire, now_ns, frames = Wire(rate_bps=5e6, jitter_s=0.004, forwards=1), 0, []
    for number, (gap_ms, delay_ms, size) in enumerate(steps):
        now_ns += gap_ms * MS
        frames += wire.receive(now_ns)
        wire.t.ports["delay_s"] = delay_ms / 1e3
        wire.send(now_ns, number, size)
    assert [frame[18] for _, frame in frames + wire.receive()] == list(range(len(steps)))
    assert sorted(wire.t.free) == list(range(256))


def test_frames_on_a_link_that_goes_or_moves_are_dropped_and_counted():
    wire = Wire(delay_s=0.01)
    wire.send(0)
    wire.t.ports["peer"][0] = 3
    assert wire.receive() == []
    wire.t.ports["peer"][0] = -1
    wire.send(20 * MS)
    assert wire.t.ports["dropped_down"][0] == 2


def test_loss_takes_its_share():
    wire = Wire(loss=0.25)
    for step in range(2000):
        wire.send(step * MS)
        wire.receive()
    assert 380 < wire.t.ports["dropped_loss"][0] == 2000 - wire.t.ports["packets"][0] < 620


@pytest.mark.parametrize(("held_ms", "arrives_ms"), [(0.2, 20), (3, 20), (9, 29)])
def test_a_switchs_own_time_is_made_up_unless_it_is_long(held_ms, arrives_ms):
    wire = Wire(delay_s=0.01, rate_bps=1e14, forwards=[0, 1, 1, 0])
    wire.send(0)
    ((t_ms, frame),) = wire.receive()
    wire.send(int((t_ms + held_ms) * MS), port=2, frame=frame)
    assert times(wire.receive()) == [arrives_ms]


def through_a_station(held_ms, rewrite=False, cut=False):
    """Over a link of 10 ms to a station that is given frames 4 ms early, and on to its host."""
    ports = {"forwards": [0, 1, 1, 0], "is_cable": [0, 0, 1, 1], "lead_ns": [0, 4 * MS, 0, 0]}
    wire = Wire(delay_s=[0.01, 0.01, 0, 0], rate_bps=1e14, **ports)
    wire.send(0)
    ((t_ms, frame),) = wire.receive()
    wire.send(int((t_ms + held_ms) * MS), port=2, frame=frame[:18] + bytes([rewrite]) + frame[19:])
    if cut:
        wire.t.ports["peer"][0] = -1
    return wire.receive()


@given(st.floats(0, 20), st.booleans())
def test_a_stations_time_is_hidden_and_no_frame_reaches_its_host_early(held_ms, rewrite):
    ((due_ms, _),) = through_a_station(held_ms, rewrite)
    # One that is already due when it leaves the switch is delivered at once.
    assert max(due_ms, 6 + held_ms) == pytest.approx(max(10, 6 + held_ms), abs=1e-3)


def test_a_frame_that_left_its_link_early_is_still_lost_if_that_link_breaks():
    assert through_a_station(1, cut=True) == []


def probe_frame(number):
    frame = bytearray(42 + PROBE_BYTES)
    frame[14], frame[23], frame[36:38] = 0x45, 17, PATH_PROBE_PORT.to_bytes(2, "big")
    frame[47] = number
    return frame


def test_a_probes_journey_holds_the_links_time_and_where_it_was_dropped():
    wire = Wire(rate_bps=1e6, delay_s=0.02, queue_packets=1)
    wire.send(0)
    for number in (5, 6):
        wire.send(0, frame=probe_frame(number))
    wire.receive()
    crossed, refused = wire.t.journeys[5:7]
    # It waited 10 ms for the frame before it.
    assert crossed["on_links_ns"] == pytest.approx(30 * MS + 8000 * PROBE_FRAME_BYTES, abs=10)
    assert crossed[["node", "next_node", "dropped"]].item() == (8, -1, -1)
    assert refused[["node", "next_node", "dropped"]].item() == (7, 8, QUEUE_FULL)


def test_a_trace_holds_frames_through_an_outage_and_sets_their_delay():
    wire = Wire([(1e6, 0.001), (0, 0.001), (2e6, 0.005)], trace_bins=3, trace_bin_ns=15 * MS)
    for number in range(3):
        wire.send(0, number)
    assert times(wire.receive()) == [11, 37.5, 42.5]


def test_only_probes_are_signed():
    wire = Wire()
    for port in (PATH_PROBE_PORT, 53):
        frame = bytearray(42 + PROBE_BYTES)
        frame[14], frame[23], frame[36:38] = 0x45, 17, port.to_bytes(2, "big")
        wire.send(0, frame=frame)
    signed, other = (frame for _, frame in wire.receive())
    assert read_trail(signed[42:]) == [7, 8]
    assert other == frame


@pytest.mark.parametrize(("port", "trail"), [(2, [7, 8, 9]), (3, [])], ids=["onward", "carried"])
def test_a_trail_is_kept_only_while_its_links_join_up(port, trail):
    wire, frame = Wire(), bytearray(42 + PROBE_BYTES)
    frame[14], frame[23], frame[36:38] = 0x45, 17, PATH_PROBE_PORT.to_bytes(2, "big")
    wire.send(0, frame=frame)
    ((_, frame),) = wire.receive()
    wire.send(MS, frame=frame, port=port)
    ((_, frame),) = wire.receive()
    assert read_trail(frame[42:]) == trail
