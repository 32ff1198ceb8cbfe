"""What a node knows about each of its ports when it forwards a packet.

No feature depends on the size of the constellation, its altitude or its link rate, so one set
of weights serves any shell.
"""

import numpy as np
from numba import njit

from policies.routing.packets.prices import MOST_PRICE, Prices
from policies.routing.packets.view import SLOT_S, View
from skyslice.arrays import Bools, Floats

#: The paper's learners, and the queue-aware rule, see only the first of the features.
LOCAL_FEATURES, FEATURES = 7, 9
HOP_CHANGE, DETOUR, QUEUE, NEXT_QUEUE, CAME_FROM, HOPS_TO_GO, HOPS_TAKEN = range(LOCAL_FEATURES)
#: The port's own price, and what the way through it costs beyond that through the cheapest port.
PRICE, PRICED_DETOUR = range(LOCAL_FEATURES, FEATURES)
FAR_HOPS = 12
#: What a full queue reads. On the range of a detour, its weights are learnt as quickly.
FULL = 4.0

#: A packet at `node`, or on its way there from `previous`, due at `time_s`.
PACKET = np.dtype(
    [
        ("born_s", "f8"),
        ("time_s", "f8"),
        ("demand", "i4"),
        ("tree", "i4"),
        ("node", "i4"),
        ("previous", "i4"),
        ("hops", "i4"),
        # The next packet that is due in the same slot, and whether its link has failed under it.
        ("later", "i4"),
        ("cut", "i4"),
    ],
    align=True,
)


@njit(cache=True)
def port_features(
    view: View, prices: Prices, packets: np.ndarray, fill: Floats, slot: int
) -> tuple[Floats, Bools]:
    """(packets, ports, features), and which ports are open: alive, not full, and of some use.

    `fill` is a ring of each arc's queue, as a share of its limit, in the last slots. A node sees
    its own as they are, and a neighbour's as they were one link delay ago.
    """
    out, head, delay_s, down = view.ports.out, view.ports.head, view.ports.delay_s, view.ports.down
    to_go_s, hops = view.delay_to_go_s, view.hops_to_go
    features = np.zeros((len(packets), out.shape[1], FEATURES), np.float32)
    is_open = np.zeros((len(packets), out.shape[1]), np.bool_)
    now, costs = slot % len(fill), np.empty(out.shape[1])
    for row in range(len(packets)):
        node, tree = packets[row]["node"], packets[row]["tree"]
        cheapest = np.inf
        for port in range(out.shape[1]):
            arc, costs[port] = out[node, port], np.inf
            if arc < 0 or np.isinf(hops[tree, head[arc]]):
                continue
            there = head[arc]
            then = now - min(len(fill) - 1, int(delay_s[arc] / SLOT_S) + 1)
            best = 1.0 if hops[tree, there] > 0 else 0.0
            if down[tree, there] < 0:
                for way in range(out.shape[1]):
                    onward = out[there, way]
                    if onward >= 0 and hops[tree, head[onward]] < hops[tree, there]:
                        best = min(best, fill[then, onward])
            detour_s = delay_s[arc] + to_go_s[tree, there] - to_go_s[tree, node]
            features[row, port, HOP_CHANGE] = min(1.0, hops[tree, there] - hops[tree, node])
            features[row, port, DETOUR] = min(4.0, detour_s / view.unit_s)
            features[row, port, QUEUE] = FULL * fill[now, arc]
            features[row, port, NEXT_QUEUE] = FULL * best
            features[row, port, CAME_FROM] = there == packets[row]["previous"]
            features[row, port, HOPS_TO_GO] = min(1.0, hops[tree, node] / FAR_HOPS)
            features[row, port, HOPS_TAKEN] = min(1.0, packets[row]["hops"] / view.max_hops)
            features[row, port, PRICE] = min(prices.own[arc], MOST_PRICE)
            costs[port] = detour_s / view.unit_s + prices.own[arc] + prices.ahead[tree, there]
            cheapest = min(cheapest, costs[port])
            is_open[row, port] = fill[now, arc] < 1
        for port in range(out.shape[1]):
            if np.isfinite(costs[port]):
                features[row, port, PRICED_DETOUR] = min(4.0, costs[port] - cheapest)
    return features, is_open
