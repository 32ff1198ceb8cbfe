"""The built-in chain functions, on frames that os-ken builds."""

import subprocess
import sys

import pytest
from os_ken.lib.packet import ethernet, ipv4, ipv6, udp

from emulation.functions import builtin
from tests.emulation.test_expiry import built

ENDS = {"src": "fd5c::a01:1", "dst": "fd5c::a01:2"}
HEADERS = {
    "IPv4": lambda: ipv4.ipv4(src="10.1.0.1", dst="10.1.0.2", proto=17),
    "IPv6": lambda: ipv6.ipv6(nxt=17, **ENDS),
    "IPv6 with options": lambda: ipv6.ipv6(nxt=60, ext_hdrs=[ipv6.dst_opts(nxt=17)], **ENDS),
    "IPv6 fragment": lambda: ipv6.ipv6(nxt=44, ext_hdrs=[ipv6.fragment(nxt=17, more=1)], **ENDS),
}


def framed(kind, port):
    frame = built(ethernet.ethernet(), HEADERS[kind](), udp.udp(4000, port), bytes(30))
    return len(frame).to_bytes(2) + frame


def through(frames, *words):
    command = [sys.executable, "-IS", builtin.__file__, *words]
    return subprocess.run(command, input=frames, capture_output=True, check=True)


@pytest.mark.parametrize("kind", HEADERS)
def test_the_firewall_finds_the_ports(kind):
    done = through(framed(kind, 23) + framed(kind, 80), "firewall", "23")
    assert done.stdout == framed(kind, 80)


def test_the_monitor_names_both_families():
    done = through(framed("IPv4", 80) + 2 * framed("IPv6", 80), "monitor")
    assert done.stderr.decode().splitlines() == [
        "10.1.0.1 10.1.0.2 udp 1 packets 72 bytes",
        "fd5c::a01:1 fd5c::a01:2 udp 2 packets 184 bytes",
    ]
