"""Reads what a station's radio says about its queues, in OpenFlow's queue statistics."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from controller.openflow.encoding import serialise
from controller.openflow.framework import PROTOCOL, ofp, parser
from skyslice.addresses import HOST_PORTS
from skyslice.arrays import Floats
from skyslice.control.metering import REPORT_QUEUES
from skyslice.slices import Direction

READ_QUEUES = serialise(parser.OFPQueueStatsRequest(PROTOCOL, 0, ofp.OFPP_ANY, ofp.OFPQ_ALL))


class RadioCounts(NamedTuple):
    """A time and what happened in it, for each of some queues. NaN where that is not known."""

    seconds: Floats
    demand_bytes: Floats
    sent_packets: Floats
    waited_s: Floats

    @classmethod
    def unknown(cls, shape: tuple[int, ...]) -> "RadioCounts":
        return cls._make(np.full(shape, np.nan) for _ in cls._fields)


def read_totals(statistics: Iterable[Any], slices: int) -> RadioCounts:
    """By direction and slice. A switch that has no radio reports nothing."""
    totals = RadioCounts.unknown((len(Direction), slices))
    for each in statistics:
        is_report, direction = divmod(each.queue_id, REPORT_QUEUES)
        if not 0 <= (index := each.port_no - HOST_PORTS) < slices:
            continue
        if is_report:
            totals.seconds[direction, index] = each.duration_sec + each.duration_nsec / 1e9
            totals.demand_bytes[direction, index] = each.tx_bytes
            totals.waited_s[direction, index] = each.tx_packets / 1e6
        else:
            totals.sent_packets[direction, index] = each.tx_packets
    return totals
