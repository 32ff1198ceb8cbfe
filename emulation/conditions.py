"""What a link does to packets at a moment: its settings, its trace, the access model and rain."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from emulation.access import NO_ACCESS, access_table, mean_delays_s
from skyslice.arrays import Floats, Ints
from skyslice.geometry.earth import elevation_deg
from skyslice.geometry.nodes import LinkKind, Node
from skyslice.links.attenuation import Rain, cell_fades_db, feeder_shares
from skyslice.links.budget import rate_per_block_bps
from skyslice.network import Network
from skyslice.scenario.files import Source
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
    traces: dict[int, Source]
    #: What it takes beyond light time; and its key in `emulation.access`, which adds more.
    fixed_s: Floats
    access: Ints


class RainLimits(NamedTuple):
    """In rain a station's link carries at most its pool, and a feeder link less than its rate."""

    #: Infinite without rain.
    most_bps: Floats
    #: 0 without rain. Otherwise the priorities take turns, and each queues this many packets.
    turn_packets: Floats


class LinkConditions:
    """`arcs` arguments have a row for each arc: the node that sends, and the one that receives."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.access = access_table(network)
        self._has_access = bool(mean_delays_s(self.access).any() or self.access["spike_s"].any())
        paths = (change.trace for change in network.scenario.links.changes if change.trace)
        self.traces: dict[Source, Trace] = {path: read_trace(path) for path in dict.fromkeys(paths)}

    def at(self, arcs: Ints, t_s: float) -> Conditions:
        rules, roles = self._network.link_rules, self._network.roles
        kinds, sites = roles.link_kinds(arcs), arcs.max(axis=1)
        keys = len(Direction) * roles.station_at(sites) + _directions(arcs)
        return Conditions(
            rate_bps=1e6 * rules.setting("rate_mbps", arcs, t_s),
            queue_packets=rules.setting("queue_packets", arcs, t_s),
            loss=rules.setting("loss", arcs, t_s),
            jitter_s=rules.setting("jitter_ms", arcs, t_s) / 1000,
            traces=rules.traces(arcs, t_s),
            fixed_s=(kinds == LinkKind.ISL) * self._network.scenario.access.laser_hop_ms / 1000,
            access=np.where((kinds == LinkKind.GROUND) & self._has_access, keys, NO_ACCESS),
        )

    def in_rain(self, arcs: Ints, positions: Floats, rain: Mapping[Node, Rain]) -> RainLimits:
        limits = RainLimits(np.full(len(arcs), np.inf), np.zeros(len(arcs)))
        if not rain:
            return limits
        network, roles = self._network, self._network.roles
        satellites, sites = np.sort(arcs, axis=1).T
        wet = np.flatnonzero(np.isin(sites, list(rain)) & roles.is_satellite(satellites))
        satellites, sites, ways = satellites[wet], sites[wet], _directions(arcs[wet])
        above_deg = elevation_deg(positions[sites], positions[satellites])
        range_km = np.linalg.norm(positions[sites] - positions[satellites], axis=-1)
        both_bps, is_cell = np.zeros((len(wet), len(Direction))), roles.is_cell(sites)

        cells = sites[is_cell]
        fade_db = cell_fades_db(network, rain, cells, above_deg[is_cell])
        block_bps = rate_per_block_bps(network.scenario.radio, range_km[is_cell], fade_db)
        both_bps[is_cell] = network.pool_blocks[roles.station_at(cells), None] * block_bps
        shares = feeder_shares(network, rain, sites[~is_cell], above_deg[~is_cell])
        both_bps[~is_cell] = 1e6 * network.scenario.links.feeder.rate_mbps * shares

        most_bps = np.maximum(both_bps[np.arange(len(wet)), ways], _LEAST_BPS)
        limits.most_bps[wet] = most_bps
        limits.turn_packets[wet] = np.ceil(1 + _RAIN_QUEUE_S * most_bps / _FRAME_BITS)
        return limits


def _directions(arcs: Ints) -> Ints:
    """For arcs between a satellite and the ground, whose nodes come after satellites'."""
    return np.where(arcs[:, 0] > arcs[:, 1], Direction.UPLINK, Direction.DOWNLINK)
