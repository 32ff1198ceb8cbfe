"""What one switch is sent, given what it has."""

from controller.openflow import pipeline
from controller.openflow.encoding import instructions_of
from controller.openflow.framework import ofp
from controller.openflow.switch import Contents, SwitchState
from skyslice.control.desired import Detour, Hop


def test_a_group_stays_while_an_earlier_controllers_rule_may_use_it():
    """Deleting a group deletes its rules, and this one is then taken up again without a write."""
    detour = Detour(node=0, label=20, port=1, backup_port=2, hops=())
    group, message = pipeline.group_id(detour), pipeline.detour_group(detour)
    (found,) = pipeline.hop_rules(Hop(0, 16, 1, 16, detour))
    contents = Contents(groups={group: message[10:]})
    contents.rules[found.cookie] = found.shape.table, instructions_of(found.add())
    switch = SwitchState()
    switch.reconcile(contents, 0)
    switch.want_group(group, message)
    switch.unwant_group(group)
    assert switch.out == []
    switch.sweep(only_entries=False)
    assert [each[1] for each in switch.out] == [ofp.OFPT_FLOW_MOD, ofp.OFPT_GROUP_MOD]
    switch.out.clear()
    switch.want_group(group, message)
    switch.unwant_group(group)
    assert len(switch.out) == 2
