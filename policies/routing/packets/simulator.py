"""Packets on a moving constellation, with queues, deadlines, failures and energy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policies.routing.energy import compute_j, transmit_j
from policies.routing.packets import kernels
from policies.routing.packets.features import PACKET, port_features
from policies.routing.packets.prices import (
    EXCHANGE_SLOTS,
    Prices,
    exchange,
    follow_queues,
    no_prices,
)
from policies.routing.packets.results import PacketResults
from policies.routing.packets.view import SLOT_S, build_view
from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError
from skyslice.graph import Graph
from skyslice.routes import Demands
from skyslice.scenario.links import Links, LinkSettings

#: A neighbour's queue is remembered for this many slots, so longer links seem this long.
HISTORY_SLOTS = 64
MAX_PACKETS_PER_S = 1e8
_PAPER_LINK = LinkSettings(queue_packets=122)


class Outage(NamedTuple):
    """The link between two nodes fails for a while, and loses the packets that are on it."""

    a: int
    b: int
    start_s: float = 0.0
    end_s: float = math.inf


@dataclass(frozen=True)
class PacketSettings:
    """The defaults are the paper's."""

    packet_bytes: int = 1024
    #: Queue limits and loss. Rates and delays come from the graph.
    links: Links = Links(isl=_PAPER_LINK, ground=_PAPER_LINK)  # noqa: RUF009
    deadline_s: float = 1.0
    #: By default 30, or twice the longest way if that is more.
    max_hops: int | None = None
    #: How often the satellites move.
    refresh_s: float = 0.1
    outages: Sequence[Outage] = ()

    def __post_init__(self) -> None:
        for name, most in (("packet_bytes", 65_535), ("deadline_s", 3600), ("refresh_s", math.inf)):
            if not 0 < (value := getattr(self, name)) <= most:
                raise InputError(f"{name} is {value}; make it above 0 and at most {most}")


class Decisions(NamedTuple):
    """The packets of one slot that have a choice of port."""

    #: Each packet's number, which it keeps for life, and its record (see `PACKET`).
    number: Ints
    packets: np.ndarray
    #: (packets, ports, features) and (packets, ports).
    features: Floats
    is_open: Bools


class PacketSimulator:
    """All nodes act at once: call `observe`, then `forward`, for each 1 ms slot.

    `graph_at` gives the graph at a time, as `Network.graph` does. Each demand is a Poisson source.
    """

    def __init__(
        self,
        graph_at: Callable[[float], Graph],
        demands: Demands,
        settings: PacketSettings | None = None,
        seed: int = 0,
    ) -> None:
        self.settings = settings = settings or PacketSettings()
        self.slot = 0
        self._graph_at, self._rng = graph_at, np.random.default_rng(seed)
        self._roots, tree = np.unique(demands.destinations, return_inverse=True)
        self._newborn = np.zeros(len(tree), PACKET)
        self._newborn["demand"], self._newborn["tree"] = np.arange(len(tree)), tree
        self._newborn["node"], self._newborn["previous"] = demands.sources, -1
        self.demands = demands
        self.set_rates(demands.rate_bps)
        self._state = kernels.State(
            packets=np.zeros(0, PACKET),
            spare=np.zeros(0, np.int64),
            ended=np.zeros((0, 2), np.int64),
            counts=np.zeros(2, np.int64),
            due=np.full(math.ceil(settings.deadline_s / SLOT_S) + 2, -1),
            arcs=np.zeros((0, 5)),
            tally=np.zeros((len(tree), kernels.ENERGY + 1)),
            deadline_s=float(settings.deadline_s),
        )
        self._keys, self._fill = np.zeros(0, np.int64), np.zeros((HISTORY_SLOTS, 0), np.float32)
        self.prices = Prices(np.zeros(0), np.zeros(0))
        self._move()

    @property
    def in_flight(self) -> int:
        return len(self._state.packets) - int(self._state.counts[kernels.SPARE])

    def set_rates(self, rate_bps: Floats) -> None:
        """Change what each demand offers from now on."""
        per_s = rate_bps / (8 * self.settings.packet_bytes)
        if per_s.shape != self._newborn.shape or not np.all(per_s >= 0):
            raise InputError(f"give each of the {len(self._newborn)} demands a rate of 0 or more")
        if per_s.sum() > MAX_PACKETS_PER_S:
            raise InputError(
                f"the demands come to {per_s.sum():.3g} packets a second, and the packet simulator "
                f"takes {MAX_PACKETS_PER_S:.0e} at most; lower the rates"
            )
        self.demands = Demands(self.demands.sources, self.demands.destinations, rate_bps)
        self._cumulative = np.cumsum(np.r_[0, per_s * SLOT_S])

    def observe(self) -> Decisions:
        if self.slot * SLOT_S >= self._move_s - SLOT_S / 2:
            self._move()
        mean = self._cumulative[-1]
        which, when = self._rng.random((2, self._rng.poisson(mean)))
        born = self._newborn.take(self._cumulative.searchsorted(which * mean, "right") - 1)
        born["born_s"] = born["time_s"] = (self.slot + when) * SLOT_S
        if len(born) > self._state.counts[kernels.SPARE]:
            self._grow(len(born))
        going, forced = kernels.arrive(self.view, self._state, self.slot, born, self._fill)
        order = self._state.packets["time_s"][going].argsort(kind="stable")
        self._going, self._forced = going[order], forced[order]
        number = self._going[self._forced < 0]
        packets = self._state.packets.take(number)
        follow_queues(self.prices, self._fill[self.slot % HISTORY_SLOTS])
        if self.slot % EXCHANGE_SLOTS == 0:
            exchange(self.view, self.prices)
        seen = port_features(self.view, self.prices, packets, self._fill, self.slot)
        return Decisions(number, packets, *seen)

    def forward(self, scores: Floats) -> tuple[Ints, Bools]:
        """Send each observed packet by its best-scored port that has room, and end the slot.

        A port that scores -inf is never used. Returns the ports taken, with -1 for a drop,
        and which ports had room at each packet's own moment in the slot.
        """
        shape = (int(np.count_nonzero(self._forced < 0)), self.view.ports.out.shape[1])
        if scores.shape != shape:
            raise InputError(f"scores must be (packets, ports) = {shape}, not {scores.shape}")
        luck, scores = self._rng.random(len(self._going)), np.ascontiguousarray(scores, np.float32)
        outcome = kernels.leave(
            self.view, self._state, self.slot, self._going, self._forced, scores, luck
        )
        self.slot += 1
        return outcome

    def ended(self) -> tuple[Ints, Floats, Bools]:
        """The packets that ended in the last slot: their numbers, when, and whether delivered."""
        number, fate = self._state.ended[: self._state.counts[kernels.ENDED]].T.copy()
        return number, self._state.packets["time_s"][number], fate == kernels.DELIVERED

    def results(self) -> PacketResults:
        return PacketResults(self._state.tally.copy(), self.settings.packet_bytes)

    def _grow(self, wanted: int) -> None:
        state, spare = self._state, self._state.counts[kernels.SPARE]
        size, more = len(state.packets), len(state.packets) + wanted
        stack = np.zeros(size + more, np.int64)
        stack[: spare + more] = np.r_[state.spare[:spare], np.arange(size, size + more)]
        state.counts[kernels.SPARE] += more
        packets = np.zeros(size + more, PACKET)
        packets[:size] = state.packets
        ended = np.zeros((size + more, 2), np.int64)
        self._state = state._replace(packets=packets, spare=stack, ended=ended)

    def _move(self) -> None:
        """Take the present graph. A link that the orbits retire still delivers what it holds."""
        settings, now_s = self.settings, self.slot * SLOT_S
        graph, middle_s = self._graph_at(now_s), now_s + SLOT_S / 2
        ends = np.r_[self.demands.sources, self.demands.destinations]
        if np.any((ends < 0) | (ends >= graph.nodes)):
            raise InputError(f"a demand's ends must be nodes from 0 to {graph.nodes - 1}")
        changes = [t for each in settings.outages for t in each[2:] if t > middle_s]
        self._move_s = min([now_s + settings.refresh_s, *changes])
        place = np.array([graph.nodes, 1])
        if failed := [o[:2] for o in settings.outages if o.start_s <= middle_s < o.end_s]:
            dead = np.r_[np.dot(failed, place), np.dot(failed, place[::-1])]
            graph = graph.keep(~np.isin(graph.links @ place, dead))
            packets = self._state.packets
            packets["cut"] |= np.isin(np.c_[packets["previous"], packets["node"]] @ place, dead)
        self.graph, self.view = graph, build_view(graph, self._roots, settings.max_hops)
        keys = np.c_[graph.links @ place, graph.links @ place[::-1]].ravel()
        _, old, new = np.intersect1d(self._keys, keys, return_indices=True)
        arcs, fill = self._arc_table(), np.zeros((HISTORY_SLOTS, len(keys)), np.float32)
        arcs[new, kernels.IDLE_AT] = self._state.arcs[old, kernels.IDLE_AT]
        fill[:, new] = self._fill[:, old]
        prices = no_prices(self.view)
        prices.own[new] = self.prices.own[old]
        self.prices = prices._replace(ahead=self.prices.ahead) if self.slot else prices
        self._keys, self._fill, self._state = keys, fill, self._state._replace(arcs=arcs)

    def _arc_table(self) -> Floats:
        links, bits = self.settings.links, 8 * self.settings.packet_bytes
        ground = np.repeat(self.graph.is_ground_link, 2)
        arcs = np.zeros((len(ground), 5))
        arcs[:, kernels.SEND_TIME] = send_s = bits / self.view.ports.rate_bps
        limit = np.where(ground, links.ground.queue_packets, links.isl.queue_packets)
        arcs[:, kernels.ROOM] = (limit - 1) * send_s
        arcs[:, kernels.SEND_ENERGY] = transmit_j(bits, self.view.ports.rate_bps) + compute_j(bits)
        arcs[:, kernels.LOSS] = np.where(ground, links.ground.loss, links.isl.loss)
        return arcs
