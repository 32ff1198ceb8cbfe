"""One switch's ports, and the rules that the controller keeps in it, in readable form."""

from functools import lru_cache
from typing import Any

import numpy as np

from controller.openflow.encoding import Rule
from controller.openflow.session import Session
from controller.openflow.shapes import Table
from skyslice.addresses import host_port
from skyslice.contacts.contact import peers_of
from skyslice.geometry.nodes import Node, Port
from skyslice.hosts import list_hosts

Json = dict[str, Any]
#: By the class of an instruction or an action, less its prefix. Nicira's are named for their use.
_WORDS = {
    "GotoTable": "goto_table:{0.table_id}",
    "Meter": "meter:{0.meter_id}",
    "Output": "output:{0.port}",
    "Group": "group:{0.group_id}",
    "PushMpls": "push_mpls",
    "PopMpls": "pop_mpls",
    "SetField": "set_field:{0.key}={0.value}",
    "DecMplsTtl": "dec_mpls_ttl",
    "RegLoad": "clear_in_port",
    "Multipath": "hash_to_reg0",
}


def read_switch(session: Session, node: Node, now: float) -> tuple[Json, list[Rule]]:
    """All but the rules as JSON, and the rules in the order in which they are tried."""
    network, switch = session.network, session.installer.switches[node]
    now = max(0.0, now)
    peers, positions = peers_of(network.plan.with_carrier(now)), network.sky.positions(now)
    failed = {each.port(node) for each in session.core.failures.links if node in (each.a, each.b)}
    ports: list[Json] = []
    for port in network.plan.ports[node]:
        found: Json = {"port": port, "state": "unused", "peer": None, "delay_ms": None}
        if (peer := peers.get(Port(node, port))) is not None:
            delay_ms = 1e3 * float(
                network.sky.propagation_s(positions, np.array(node), np.array(peer))
            )
            state = "failed" if port in failed else "up"
            found |= {"state": state, "peer": network.names[peer], "delay_ms": delay_ms}
        ports.append(found)
    ports += [
        {"port": host_port(host.slice), "state": "host", "peer": host.name, "delay_ms": None}
        for host in list_hosts(network)
        if network.roles.station_node(host.station) == node
    ]
    rules = [rule for rule in switch.rules.values() if not 0 < rule.until_s <= now]
    rules.sort(key=lambda rule: (rule.shape.table, -rule.priority, rule.values))
    head = {"name": network.names[node], "t_s": now, "connected": switch.known}
    return head | {"ports": ports, "rule_count": len(rules)}, rules


@lru_cache(4096)
def describe(rule: Rule) -> Json:
    message = rule.message()
    steps = (step for each in message.instructions for step in getattr(each, "actions", [each]))
    return {
        "table": int(rule.shape.table),
        "stage": Table(rule.shape.table).name.lower(),
        "priority": rule.priority,
        "cookie": f"{rule.cookie:#x}",
        "match": {key: _field(key, value) for key, value in message.match.items()},
        "actions": [_word(step) for step in steps],
        "until_s": rule.until_s or None,
    }


def _field(key: str, value: Any) -> Any:
    if isinstance(value, tuple):
        return "/".join(map(str, value))
    return f"{value:#06x}" if key == "eth_type" else value


def _word(step: Any) -> str:
    kind = type(step).__name__
    return next((text.format(step) for end, text in _WORDS.items() if kind.endswith(end)), kind)
