"""Who claims to be master, and what its successor is left."""

import math
import struct
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.live.audit import Audit
from controller import inheritance
from controller.election import NO_GENERATION, SILENCE_S, Election
from controller.loop import ControlLoop
from emulation.live.openflow import HEADER, IS_SLAVE, Kind
from emulation.live.succession import Succession
from skyslice.control.inputs import Observation
from skyslice.control.sites import controller_nodes
from skyslice.errors import InputError
from skyslice.links.faults import Faults
from skyslice.network import Network
from skyslice.protocol.channel import encode
from skyslice.protocol.controller_requests import SavedState, WriteRows
from skyslice.record.rows import WindowRow
from skyslice.scenario import load_scenario
from tests.scenarios import LIGHT


def claimed(rank):
    election = Election(rank)
    election.claim()
    return election


def first_claim_s(election, generation_at, times_s):
    for t_s in times_s:
        election.hear(0, generation_at(t_s), t_s)
        if election.is_master_silent(t_s):
            return t_s
    return None


def test_a_standby_claims_once_the_beats_stand_still():
    first, times_s = claimed(0).next_generation(), np.arange(0, 9, 1 / 32)
    claim_s = first_claim_s(Election(1), lambda t_s: first + int(8 * min(t_s, 3)), times_s)
    assert claim_s == 3 + SILENCE_S


def test_a_pause_of_its_own_or_a_cut_is_no_reason_to_claim():
    election, generation = Election(1), claimed(0).next_generation()
    assert first_claim_s(election, lambda _: generation, [0, 0.1, 5, 5.1]) is None
    assert not election.is_master_silent(60)


def test_one_witness_that_has_beats_is_enough():
    election, master = Election(1), claimed(0)
    stuck = master.next_generation()
    for t_s in np.arange(0, 3, 0.05):
        election.hear(0, stuck, t_s)
        election.hear(1, master.next_generation(), t_s)
        assert not election.is_master_silent(t_s)


def test_the_first_controller_has_a_head_start():
    times_s = np.arange(0, 9, 1 / 32)
    claims_s = [first_claim_s(Election(rank), lambda _: NO_GENERATION, times_s) for rank in (0, 1)]
    assert claims_s == [0, 5]


@given(st.lists(st.integers(0, 7), min_size=2, max_size=8), st.integers(0, 1000))
def test_each_claim_outranks_every_beat_of_the_master_before(ranks, beats):
    master = claimed(ranks[0])
    for rank in ranks[1:]:
        successor = Election(rank)
        successor.hear(0, master.next_generation(), 0)
        successor.claim()
        assert successor.next_generation() > max(master.next_generation() for _ in range(beats + 1))
        assert successor.epoch > master.epoch
        master = successor
    assert claimed(1).next_generation() > claimed(2).next_generation()


def test_the_run_refuses_a_master_that_has_been_replaced():
    succession = Succession()
    for epoch in (1, 2, None, 2):
        succession.admit(WriteRows({}, epoch=epoch))
    with pytest.raises(InputError, match="another controller"):
        succession.admit(WriteRows({}, epoch=1))


def test_a_successor_keeps_the_meters_and_judges_just_the_windows_that_were_left():
    network = Network(load_scenario(LIGHT, ["slicing.allocator=headroom", "slicing.shadow=[]"]))
    rates = np.full(network.pool_shape, 2e5)
    seen = [Observation(start_s, rates, rates, rates, 0 * rates) for start_s in range(4)]
    master, successor = ControlLoop(network), ControlLoop(network)
    for second in range(3):
        last, _ = master.step(second, seen[max(0, second - 1) : second])
    successor.core.resume(inheritance.grant_of(SavedState(grant=encode(master.core.grant))), 1)
    assert (successor.core.grant.meters_bps == last.meters_bps).all()
    judged = [row for row in successor.step(4.1, seen)[1] if isinstance(row, WindowRow)]
    assert [row.t_s for row in judged] == [2] * rates.size + [3] * rates.size
    blocks = master.core.grant.blocks["headroom"].ravel().tolist()
    assert [row.blocks for row in judged] == 2 * blocks


def test_standbys_and_their_faults_are_checked_by_name():
    def network(*overrides):
        return Network(load_scenario(LIGHT, overrides))

    with pytest.raises(InputError, match=r"control\.standbys.*Tokyo"):
        controller_nodes(network('control.standbys=["Tokio"]'))
    with pytest.raises(InputError, match="Tokyo has a controller already"):
        controller_nodes(network("control.station=Tokyo", 'control.standbys=["Tokyo"]'))
    with pytest.raises(InputError, match="London has no controller; choose from Tokyo"):
        Faults(network("control.station=Tokyo", 'faults=[{kind="controller", nodes=["London"]}]'))


def test_the_audit_sees_a_change_that_a_switch_took_from_a_former_master():
    def message(kind, body):
        return HEADER.pack(4, kind, HEADER.size + len(body), 0) + body

    clock = SimpleNamespace(t_s=0)
    audit, change = Audit(lambda: clock.t_s), message(Kind.FLOW_MOD, bytes(80))
    accepted = message(Kind.ROLE_REPLY, struct.pack("!I4xQ", 2, 0))
    for clock.t_s, rank, sent in (
        (0, 0, accepted),
        (1, 0, change),
        (2, 1, accepted),
        (5, 0, change),
    ):
        audit.see(rank, 7, sent)
    assert math.isclose(audit.two_masters_s(), 3)
    audit.see(0, 7, message(Kind.ERROR, struct.pack("!HH", *IS_SLAVE) + change))
    assert (audit.two_masters_s(), audit.refused_changes) == (0, 1)
