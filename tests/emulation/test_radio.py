"""The live radio scheduler, on a clock that the test holds."""

import struct
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emulation.live.links import events, physics
from emulation.live.links.tables import RadioLayout, make_tables
from emulation.live.links.trail import PROBE_BYTES
from emulation.radio import demand_bytes
from skyslice.addresses import FEW_STATIONS_MASK, PATH_PROBE_PORT, SLICE_PROBE_PORT

SECOND = 10**9
BUFFER_S = 0.2


class Uplink:
    """A host's cable, from port 0 to its station's port 1, with the uplink queue of one slice."""

    def __init__(self, rate_bps, terminals=1):
        layout = RadioLayout([terminals], 1, FEW_STATIONS_MASK, BUFFER_S)
        self.t = make_tables(2, 1, 8192, np.zeros(256, np.int64), np.zeros((1, 2)), layout)
        ports = self.t.ports
        ports["peer"], ports["is_cable"], ports["rate_bps"], ports["radio"] = (
            [1, 0],
            1,
            1e15,
            [-1, 0],
        )
        self.radio = self.t.radios[0]
        self.radio["rate_bps"] = rate_bps
        #: Each frame that came out: when, from which terminal, and its size.
        self.out = []

    def send(self, now_ns, size, terminal=0, port=9):
        self.run(now_ns)
        addresses = bytes([10, 1, terminal, 1, 10, 1, 0, 2])
        head = bytes(12) + struct.pack("!HB8xB2x8sHH", 0x0800, 0x45, 17, addresses, 9, port)
        self.t.loop["free"] -= 1
        slot = self.t.free[self.t.loop["free"][0]]
        self.t.data[slot, :size] = np.frombuffer(head.ljust(size, b"\0"), np.uint8)
        self.t.frames["size"][slot], self.t.frames["port"][slot] = size, 0
        physics.arrive(self.t, slot, now_ns)

    def run(self, until_ns):
        while (slot := physics.next_delivery(self.t, until_ns)) >= 0:
            frame = self.t.frames[slot]
            self.out.append((frame["due_ns"] / SECOND, self.t.data[slot, 28], frame["size"]))
            events.release(self.t, slot)

    def offer(self, flows, seconds):
        """`flows` has each terminal's rate and frame size."""
        frames = [
            (round(t_s * SECOND), size, terminal)
            for terminal, (rate_bps, size) in enumerate(flows)
            for t_s in np.arange(1 + terminal / 977, 1 + seconds, 8 * size / rate_bps)
        ]
        for frame in sorted(frames):
            self.send(*frame)
        self.run(round((1 + seconds) * SECOND))

    def rates_bps(self, from_s, to_s):
        sizes = Counter()
        for t_s, terminal, size in self.out:
            sizes[terminal] += size * (from_s <= t_s < to_s)
        return [8 * sizes[terminal] / (to_s - from_s) for terminal in sorted(sizes)]


@pytest.mark.parametrize("rate_bps", [5e4, 1e6, 1e8])
def test_a_flood_gets_its_grant_from_the_first_frame_on(rate_bps):
    uplink, seconds = Uplink(rate_bps), 500 * 8 * 1200 / rate_bps
    uplink.offer([(3 * rate_bps, 1200)], seconds)
    slot_bytes = max(600, rate_bps / 8000)
    assert 0 <= sum(size for *_, size in uplink.out) - 500 * 1200 <= slot_bytes + 1200


def test_a_full_queue_holds_its_buffer_and_every_frame_is_accounted_for():
    uplink = Uplink(1e6)
    uplink.offer([(2e6, 500)], 2)
    radio = uplink.radio
    assert 8 * radio["queued_bytes"] / 1e6 == pytest.approx(BUFFER_S, abs=0.01)
    assert (
        radio["offered_bytes"]
        == radio["sent_bytes"] + radio["dropped_bytes"] + radio["queued_bytes"]
    )
    uplink.run(9 * SECOND)
    assert uplink.out[-1][0] == pytest.approx(3 + BUFFER_S, abs=0.01)
    assert uplink.t.loop["free"] == 8192


def max_min_shares(wishes, rate):
    level = max((rate - sum(sorted(wishes)[:n])) / (len(wishes) - n) for n in range(len(wishes)))
    return np.minimum(wishes, level) if sum(wishes) > rate else wishes


@given(st.lists(st.tuples(st.floats(5e4, 8e5), st.integers(400, 1514)), min_size=2, max_size=5))
def test_terminals_get_max_min_fair_shares(flows):
    uplink = Uplink(1e6, len(flows))
    uplink.offer(flows, 4)
    fair_bps = max_min_shares([rate_bps for rate_bps, _ in flows], 1e6)
    assert uplink.rates_bps(2, 5) == pytest.approx(fair_bps, rel=0.02, abs=9000)


def test_a_path_probe_passes_a_full_queue_and_a_quiet_terminal_waits_for_one_frame():
    uplink, size = Uplink(1e6, 2), 42 + PROBE_BYTES
    uplink.offer([(2e6, 1250)], 1)
    uplink.send(2 * SECOND, size, terminal=0, port=PATH_PROBE_PORT)
    uplink.send(2 * SECOND, size, terminal=1, port=SLICE_PROBE_PORT)
    uplink.run(3 * SECOND)
    left_s = {terminal: t_s for t_s, terminal, each in uplink.out if each == size}
    assert left_s[0] == pytest.approx(2)
    assert 2 < left_s[1] <= 2.01


def test_a_new_grant_takes_effect_at_once_and_none_lets_everything_pass():
    uplink = Uplink(1000)
    for _ in range(4):
        uplink.send(SECOND, 1500)
    uplink.run(2 * SECOND)
    assert len(uplink.out) == 1
    uplink.radio["rate_bps"] = 1.2e6
    uplink.run(3 * SECOND)
    left_s = [t_s for t_s, *_ in uplink.out[1:]]
    assert 2 < left_s[0] < 2.01
    assert np.diff(left_s) == pytest.approx([0.01, 0.01])
    uplink.radio["rate_bps"] = 0
    for _ in range(100):
        uplink.send(3 * SECOND, 1500)
    uplink.run(3 * SECOND + 1000)
    assert len(uplink.out) == 104


def test_demand_is_what_each_terminal_offers_up_to_what_it_is_owed():
    offered, is_held_back = np.array([0, 30, 500, 40]), np.array([False, False, False, True])
    assert demand_bytes(offered, is_held_back, np.array(100)) == 30 + 100 + 100
    assert demand_bytes(offered, is_held_back, np.array(np.inf)) == 30 + 500 + 2 * 40
