"""Rows for what the contact plan does in a stretch of time."""

from skyslice.network import Network
from skyslice.record.rows import EventRow, HandoverRow, Row


def planned_rows(network: Network, start_s: float, end_s: float) -> list[Row]:
    """The handovers, and the lasers and feeder links taken up or left, in [start_s, end_s)."""
    names = network.names
    rows: list[Row] = [
        HandoverRow(h.t_s, h.resumed_s, names[h.station], names[h.old], names[h.new], h.overlapped)
        for h in network.plan.handovers(start_s, end_s)
    ]
    for each in network.plan.contacts(start_s, end_s):
        if network.roles.is_transit(each.b) and each.start_s < each.end_s:
            kind = "laser" if network.roles.is_satellite(each.b) else "feeder"
            rows += [
                EventRow(t_s, kind, f"{names[each.a]} – {names[each.b]}", state)
                for t_s, state in ((each.start_s, "on"), (each.end_s, "off"))
                if start_s <= t_s < end_s and t_s > 0
            ]
    return rows
