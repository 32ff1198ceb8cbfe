"""Nodes' roles, the address layout, and the messages that carry them."""

import socket
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from skyslice import addresses
from skyslice.arrays import Floats
from skyslice.geometry.nodes import Role, Roles
from skyslice.protocol.channel import Channel, Failed
from skyslice.protocol.controller_requests import Hello
from skyslice.protocol.run_socket import Stop
from skyslice.slices import Pair


@given(st.integers(1, 50), st.integers(1, 20))
def test_every_node_has_one_role(satellites, stations):
    roles = Roles(satellites, stations)
    nodes = np.arange(satellites + stations)
    assert [node for role in Role for node in roles.nodes(role)] == nodes.tolist()
    assert roles.is_station(nodes).tolist() == [roles.of(node) is Role.STATION for node in nodes]
    assert roles.is_satellite(nodes).sum() == satellites
    assert roles.station_at(nodes[roles.span(Role.STATION)]).tolist() == list(range(stations))


@given(st.integers(0, 999), st.integers(0, 63))
def test_an_address_is_as_the_manual_says_and_names_its_host(station, index):
    address = addresses.host_address(station, index)
    assert address == f"10.{index + 1}.{(station + 1) // 256}.{(station + 1) % 256}"
    assert addresses.host_at(address) == (station, index)
    assert IPv4Address(address) in IPv4Network(addresses.slice_subnet(index))
    assert IPv6Address(addresses.in_ipv6(address)) == IPv6Address(f"fd5c::{address}")
    assert addresses.host_at(addresses.ip_of_mac(addresses.host_mac(station, index))) == (
        station,
        index,
    )


@dataclass
class Rates:
    bps: Floats
    by_pair: dict[Pair, float]
    folder: Path


@given(arrays(np.float64, array_shapes(min_side=0, max_side=5)), st.binary(max_size=9))
def test_a_message_arrives_with_its_types(values, name):
    folder = Path(name.decode(errors="surrogateescape"))
    ours, theirs = socket.socketpair()
    with ours, theirs:
        Channel(ours).send(Rates(values.T, {Pair(0, np.int64(1), 2): np.inf}, folder))
        got = Channel(theirs).receive(Rates)
    np.testing.assert_array_equal(got.bps, values.T, strict=True)
    assert (next(iter(got.by_pair)).source, [*got.by_pair.values()], got.folder) == (
        1,
        [np.inf],
        folder,
    )


def test_an_unexpected_message_is_refused_and_the_next_still_comes():
    ours, theirs = map(Channel, socket.socketpair())
    assert not theirs.has_news()
    for message in (Stop(), Hello("why")):
        ours.send(message)
    ours.close()
    with pytest.raises(msgspec.DecodeError):
        theirs.receive(Hello | Failed)
    assert theirs.receive(Hello | Failed) == Hello("why")
    with pytest.raises(ConnectionResetError):
        theirs.receive(Hello)
    theirs.close()
