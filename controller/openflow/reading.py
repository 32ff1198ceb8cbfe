"""Asks a switch for everything of ours that it has, and gathers the answers."""

from collections.abc import Iterator
from typing import Any

from controller.openflow.encoding import COOKIE_TAG, COOKIE_TAG_MASK, instructions_of, serialise
from controller.openflow.framework import PROTOCOL, ofp, parser
from controller.openflow.pipeline import GROUPS
from controller.openflow.switch import ENTRY_TABLES, Contents
from skyslice.addresses import ip_of_mac

READ_CONTENTS = b"".join(
    serialise(request)
    for request in (
        # Without this, no port status comes over a switch's management socket.
        parser.OFPSetConfig(PROTOCOL, 0, 128),
        parser.OFPPortDescStatsRequest(PROTOCOL, 0),
        parser.OFPGroupDescStatsRequest(PROTOCOL, 0),
        parser.OFPFlowStatsRequest(PROTOCOL, cookie=COOKIE_TAG, cookie_mask=COOKIE_TAG_MASK),
        parser.OFPMeterConfigStatsRequest(PROTOCOL, 0, ofp.OFPM_ALL),
    )
)


def gather(contents: Contents, reply: Any) -> bool:
    """Add one reply to the contents. Returns whether it was the last."""
    if reply.type == ofp.OFPMP_FLOW:
        for flow, data in _with_bytes(reply):
            contents.rules[flow.cookie] = flow.table_id, instructions_of(data)
            if flow.hard_timeout:
                age_s = flow.duration_sec + flow.duration_nsec / 1e9
                contents.left_s[flow.cookie] = flow.hard_timeout - age_s
            if flow.table_id in ENTRY_TABLES and "eth_dst" in flow.match:
                place = flow.table_id, flow.priority, destination_of(flow)
                contents.entries.setdefault(place, set()).add(flow.cookie)
    elif reply.type == ofp.OFPMP_GROUP_DESC:
        for group, data in _with_bytes(reply):
            if group.group_id & 0xFF00_0000 == GROUPS:
                contents.groups[group.group_id] = data[2:]
    elif reply.type == ofp.OFPMP_METER_CONFIG:
        for meter in reply.body:
            first = meter.bands[0] if meter.bands else None
            contents.meters[meter.meter_id] = (first.rate, first.burst_size) if first else (0, 0)
        return not reply.flags & ofp.OFPMPF_REPLY_MORE
    return False


def destination_of(flow: Any) -> int:
    """The IPv4 address that a route's rule matches, without its mask."""
    mac, _ = flow.match["eth_dst"]
    return ip_of_mac(mac)


def _with_bytes(reply: Any) -> Iterator[tuple[Any, bytes]]:
    offset = ofp.OFP_MULTIPART_REPLY_SIZE
    for entry in reply.body:
        yield entry, bytes(reply.buf[offset : offset + entry.length])
        offset += entry.length
