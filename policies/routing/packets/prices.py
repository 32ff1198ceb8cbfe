"""Congestion prices, by which a satellite knows of queues that lie many hops ahead.

A port's price rises while it has a queue and falls while it has none, so it settles at what keeps
the port just short of full. Neighbours tell each other what the cheapest way to each destination
costs, as a distance-vector protocol does. Prices are in mean link delays, like a detour.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from policies.routing.packets.view import View
from skyslice.arrays import Floats

#: In each slot a price moves by GAIN × (the queue's fill − TARGET). More fill than MOST_FILL
#: counts for no more, so that prices fall nearly as fast as they rise.
GAIN, TARGET, MOST_FILL = 0.03, 0.04, 0.3
MOST_PRICE = 2.0
#: Slots between messages to neighbours: about one link's delay.
EXCHANGE_SLOTS = 10
_DEAREST = 1e30


class Prices(NamedTuple):
    #: For each arc.
    own: Floats
    #: (roots, nodes): how much the cheapest way, with its prices, costs beyond the least delay.
    ahead: Floats


def no_prices(view: View) -> Prices:
    return Prices(np.zeros(len(view.ports.head)), np.zeros(view.hops_to_go.shape))


def settled_prices(view: View, own: Floats) -> Prices:
    """What the nodes would come to know if these prices stood."""
    prices = no_prices(view)._replace(own=own)
    if own.any():
        # From above, each exchange settles one more hop. From below, costs would only creep up.
        prices.ahead[:] = _DEAREST
        while exchange(view, prices):
            pass
    return prices


@njit(cache=True)
def follow_queues(prices: Prices, fill: Floats) -> None:
    for arc in range(len(fill)):
        moved = prices.own[arc] + GAIN * (min(fill[arc], MOST_FILL) - TARGET)
        prices.own[arc] = min(max(moved, 0.0), MOST_PRICE)


@njit(cache=True)
def exchange(view: View, prices: Prices) -> bool:
    """Every node hears once from its neighbours. Returns whether any changed its mind."""
    out, head, delay_s, down = view.ports.out, view.ports.head, view.ports.delay_s, view.ports.down
    changed = False
    for tree, root in enumerate(view.ports.roots):
        heard, to_go_s = prices.ahead[tree].copy(), view.delay_to_go_s[tree]
        for node in range(len(out)):
            least = np.inf
            if node != root and np.isfinite(to_go_s[node]):
                # A node that has a link straight down to the root always takes it.
                last = down[tree, node]
                for port in range(out.shape[1] if last < 0 else 1):
                    arc = out[node, port] if last < 0 else last
                    if arc >= 0:
                        detour_s = delay_s[arc] + to_go_s[head[arc]] - to_go_s[node]
                        cost = detour_s / view.unit_s + prices.own[arc] + heard[head[arc]]
                        least = min(least, cost)
            prices.ahead[tree, node] = least if np.isfinite(least) else 0.0
            changed |= abs(prices.ahead[tree, node] - heard[node]) > 1e-6
    return changed
