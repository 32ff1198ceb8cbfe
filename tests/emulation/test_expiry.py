"""What a satellite says when a label's TTL runs out, against the packets that os-ken builds."""

import pytest
from os_ken.lib.packet import ethernet, icmp, icmpv6, ipv4, ipv6, mpls, packet, udp

from emulation.live.links import expiry, physics
from skyslice.addresses import in_ipv6
from tests.emulation.test_physics import MS, Wire

SENDER, RECEIVER, SATELLITE = "10.1.0.1", "10.1.0.2", "10.0.0.10"


def built(*layers):
    whole = packet.Packet()
    for each in layers:
        whole.add_protocol(each)
    whole.serialize()
    return bytes(whole.data)


def datagram(is_ipv6, size, destination=RECEIVER):
    header = ipv4.ipv4(src=SENDER, dst=destination, proto=17, ttl=2)
    if is_ipv6:
        header = ipv6.ipv6(src=in_ipv6(SENDER), dst=in_ipv6(destination), nxt=17, hop_limit=2)
    return built(header, udp.udp(4000, 33434), bytes(range(size)))


def labelled(inner, ttl, labels=1):
    stack = (mpls.mpls(label=16, bsb=n == 1, ttl=ttl) for n in range(labels, 0, -1))
    return built(ethernet.ethernet(ethertype=0x8847), *stack, inner)


def over_two_links(inner, last_ttl, labels=1):
    """From node 7 to node 9. Returns each frame that a switch gets, with its time in ms."""
    wire, found = Wire(delay_s=[0.01, 0.01, 0.02, 0.02], rate_bps=1e14, answers_expiry=1), []
    wire.send(0, frame=labelled(inner, 2))
    while wire.t.loop["events"][0]:
        slot = physics.next_delivery(wire.t, now_ns := wire.t.events[0, 0])
        frame = wire.t.frames[slot]
        if expiry.turns_back(wire.t, slot):
            physics.enqueue(wire.t, slot, now_ns)
        elif frame["peer"] == 1:
            wire.send(now_ns, frame=labelled(inner, last_ttl, labels), port=2)
        else:
            data = bytes(wire.t.data[slot, : frame["size"]])
            found.append((wire.t.ports["node"][frame["peer"]], round(now_ns / MS), data))
    return found


@pytest.mark.parametrize("labels", [1, 2])
@pytest.mark.parametrize("size", [33, 200])
@pytest.mark.parametrize("is_ipv6", [False, True])
def test_time_exceeded_comes_back_over_the_same_links(is_ipv6, size, labels):
    inner = datagram(is_ipv6, size)
    frame = ethernet.ethernet(
        "02:00:0a:01:00:01", "02:00:0a:00:00:0a", 0x86DD if is_ipv6 else 0x800
    )
    if is_ipv6:
        header = ipv6.ipv6(src=in_ipv6(SATELLITE), dst=in_ipv6(SENDER), nxt=58, hop_limit=255)
        message = icmpv6.icmpv6(type_=3, data=bytes(4) + inner[:128])
    else:
        header = ipv4.ipv4(src=SATELLITE, dst=SENDER, proto=1, ttl=255)
        message = icmp.icmp(type_=11, data=icmp.TimeExceeded(data=inner[:128]))
    assert over_two_links(inner, 1, labels) == [(7, 60, built(frame, header, message))]


@pytest.mark.parametrize(("destination", "ttl"), [(RECEIVER, 2), (SATELLITE, 1)])
def test_a_packet_with_time_left_or_for_the_satellite_itself_goes_to_its_switch(destination, ttl):
    inner = datagram(False, 40, destination)
    assert over_two_links(inner, ttl) == [(9, 30, labelled(inner, ttl))]
