"""What a link does to packets at a moment: its settings, its trace, and rain."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.geometry.earth import LIGHT_KM_S
from skyslice.links.budget import rate_per_block_bps
from skyslice.network import Network
from skyslice.slices import Direction
from skyslice.traces import Trace, read_trace

#: In rain, each priority's queue holds this long at the link's rate, in frames of this size.
_RAIN_QUEUE_S, _FRAME_BITS = 0.1, 8 * 1500
_LEAST_BPS = 1000


class Conditions(NamedTuple):
    """Each array has an entry for each arc, which is one direction of a link."""

    rate_bps: Floats
    queue_packets: Floats
    loss: Floats
    jitter_s: Floats
    #: By arc, the trace that takes the place of its rate, and perhaps of its light time.
    traces: dict[int, Path]


class RainLimits(NamedTuple):
    """A faded link carries no more than its pool, whatever its rate or its meters allow."""

    #: Infinite without rain.
    most_bps: Floats
    #: 0 without rain. Otherwise the priorities take turns, and each queues this many packets.
    turn_packets: Floats


class LinkConditions:
    """`arcs` arguments have a row for each arc: the node that sends, and the one that receives."""

    def __init__(self, network: Network) -> None:
        self._network = network
        paths = (change.trace for change in network.scenario.links.changes if change.trace)
        self.traces: dict[Path, Trace] = {path: read_trace(path) for path in dict.fromkeys(paths)}

    def at(self, arcs: Ints, t_s: float) -> Conditions:
        rules = self._network.link_rules
        return Conditions(
            rate_bps=1e6 * rules.setting("rate_mbps", arcs, t_s),
            queue_packets=rules.setting("queue_packets", arcs, t_s),
            loss=rules.setting("loss", arcs, t_s),
            jitter_s=rules.setting("jitter_ms", arcs, t_s) / 1000,
            traces=rules.traces(arcs, t_s),
        )

    def in_rain(self, arcs: Ints, light_s: Floats, fade_db: Floats) -> RainLimits:
        """`light_s` has each arc's light time, and `fade_db` each station's fade."""
        limits = RainLimits(np.full(len(arcs), np.inf), np.zeros(len(arcs)))
        if not fade_db.any():
            return limits
        roles, scenario = self._network.roles, self._network.scenario
        ground = np.flatnonzero(roles.is_ground_link(arcs))
        senders, receivers = arcs[ground].T
        is_uplink = roles.is_station(senders)
        stations = roles.station_at(np.where(is_uplink, senders, receivers))
        fade_db, blocks = fade_db[stations], self._network.pool_blocks[stations]
        both_bps = rate_per_block_bps(scenario.radio, light_s[ground] * LIGHT_KM_S, fade_db)
        block_bps = np.where(
            is_uplink, both_bps[:, Direction.UPLINK], both_bps[:, Direction.DOWNLINK]
        )
        pool_bps = np.maximum(blocks * block_bps, _LEAST_BPS)[fade_db > 0]
        wet = ground[fade_db > 0]
        limits.most_bps[wet] = pool_bps
        limits.turn_packets[wet] = np.ceil(1 + _RAIN_QUEUE_S * pool_bps / _FRAME_BITS)
        return limits
