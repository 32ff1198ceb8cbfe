"""Hops to bytes sent: the controller's own way, and one os-ken message object for each rule."""

import socket
import threading
import time
from collections.abc import Callable, Iterator

from benchmarks.options import Figures
from controller.core.base import BaseRoutes
from controller.core.health import Health
from controller.core.hops import Detours
from controller.core.labels import PATH_LABELS, Labels
from controller.openflow import pipeline
from controller.openflow.encoding import Rule, serialise
from controller.openflow.switch import SwitchState
from skyslice.control.desired import Hop
from skyslice.control.scope import Scope
from skyslice.errors import RunError
from skyslice.network import Network

Send = Callable[[bytes], None]
ROUNDS = 3


def flow_mods(network: Network, count: int) -> Figures:
    """For the hops of the shell's first routes, on as many switches as have `count`."""
    hops = _hops(network, count)
    rules = [rule for hop in hops for rule in pipeline.hop_rules(hop)]
    ours_s, stock_s = [], []
    for _ in range(ROUNDS):
        ours, ours_sent = _timed(lambda send: _ours(hops, send))
        stock, stock_sent = _timed(lambda send: _stock(rules, send))
        if ours_sent != stock_sent:
            raise RunError("the controller's flow-mods differ from os-ken's")
        ours_s.append(ours)
        stock_s.append(stock)
    return {
        "flow_mod_speedup_vs_stock": min(stock_s) / min(ours_s),
        "flow_mods_per_cpu_s": len(rules) / min(ours_s),
        "stock_flow_mods_per_cpu_s": len(rules) / min(stock_s),
    }


def _hops(network: Network, count: int) -> list[Hop]:
    base = BaseRoutes(
        network,
        Health(network),
        Labels(PATH_LABELS),
        Detours(network.roles),
        Scope.everything(network),
    )
    base.advance(0)
    hops = dict.fromkeys(hop for route in base.routes for hop in route.hops)
    return sorted(hops, key=lambda hop: hop.node)[:count]


def _ours(hops: list[Hop], send: Send) -> None:
    """With the bookkeeping of what each switch has, and in one write a switch."""
    switches: dict[int, SwitchState] = {}
    for hop in hops:
        if hop.node not in switches:
            switches[hop.node] = SwitchState()
            switches[hop.node].known = True
        for rule in pipeline.hop_rules(hop):
            switches[hop.node].want(rule, 0)
    for switch in switches.values():
        send(b"".join(switch.out))


def _stock(rules: list[Rule], send: Send) -> None:
    """It is given each rule's numbers, keeps no books, and skips the framework's sending thread."""
    for rule in rules:
        send(serialise(rule.message()))


def _timed(work: Callable[[Send], None]) -> tuple[float, bytes]:
    """The sender's CPU seconds, and what came out of the other end of its socket."""
    ours, theirs = socket.socketpair()
    received: list[bytes] = []
    parts: Iterator[bytes] = iter(lambda: theirs.recv(1 << 20), b"")
    reader = threading.Thread(target=received.extend, args=[parts])
    reader.start()
    with ours:
        began = time.thread_time()
        work(ours.sendall)
        taken_s = time.thread_time() - began
    reader.join()
    theirs.close()
    return taken_s, b"".join(received)
