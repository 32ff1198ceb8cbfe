"""The simulator's two compiled steps: packets arrive, and packets leave.

A port is first in, first out, so one number, the time at which it falls idle, stands for its
queue, and a packet's arrival at the next node is known as soon as it joins. Times are exact;
slots only batch the decisions.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from policies.routing.packets.view import SLOT_S, View
from skyslice.arrays import Bools, Floats, Ints

#: How a packet can end.
FATES = ("delivered", "queue_full", "deadline", "hop_limit", "no_route", "link_failed", "link_loss")
DELIVERED, QUEUE_FULL, DEADLINE, HOP_LIMIT, NO_ROUTE, LINK_FAILED, LINK_LOSS = range(len(FATES))
#: A tally's further columns. Delay and hops are summed over delivered packets.
OFFERED, DELAY, HOPS, ENERGY = range(len(FATES), len(FATES) + 4)
#: Columns of the table of arcs. A queue is full when its wait exceeds `ROOM`.
IDLE_AT, SEND_TIME, ROOM, SEND_ENERGY, LOSS = range(5)
#: Places in `State.counts`.
SPARE, ENDED = range(2)


class State(NamedTuple):
    packets: np.ndarray
    #: A stack of unused packet numbers, and the packets that ended in this slot with their fates.
    spare: Ints
    ended: Ints
    counts: Ints
    #: A ring of slots, each with the first packet that is due in it, or -1.
    due: Ints
    arcs: Floats
    #: (demands, columns).
    tally: Floats
    deadline_s: float


@njit(cache=True, inline="always")
def _end(state: State, number: int, fate: int) -> None:
    packet = state.packets[number]
    state.tally[packet["demand"], fate] += 1
    state.spare[state.counts[SPARE]] = number
    state.ended[state.counts[ENDED], 0] = number
    state.ended[state.counts[ENDED], 1] = fate
    state.counts[SPARE] += 1
    state.counts[ENDED] += 1


@njit(cache=True)
def arrive(
    view: View, state: State, slot: int, born: np.ndarray, fill: Floats
) -> tuple[Ints, Ints]:
    """Take in this slot's packets.

    Returns those that go on, and for each the arc that it must take, or -1 if it has a choice.
    """
    packets, ports = state.packets, view.ports
    for arc in range(len(state.arcs)):
        wait_s = state.arcs[arc, IDLE_AT] - slot * SLOT_S
        # A port counts as open if it will have room at some time in the slot.
        fill[slot % len(fill), arc] = min(1.0, max(0.0, wait_s / (state.arcs[arc, ROOM] + SLOT_S)))
    state.counts[ENDED] = 0
    first = state.due[slot % len(state.due)]
    state.due[slot % len(state.due)] = -1
    for index in range(len(born)):
        state.counts[SPARE] -= 1
        number = state.spare[state.counts[SPARE]]
        packets[number] = born[index]
        packets[number]["later"], first = first, number
        state.tally[born[index]["demand"], OFFERED] += 1
    count, number = 0, first
    while number >= 0:
        count, number = count + 1, packets[number]["later"]
    going, forced, count = np.empty(count, np.int64), np.empty(count, np.int64), 0
    while first >= 0:
        number, packet = first, packets[first]
        node, tree, first = packet["node"], packet["tree"], packet["later"]
        if packet["cut"]:
            fate = LINK_FAILED
        elif node == ports.roots[tree]:
            fate = DELIVERED
            state.tally[packet["demand"], DELAY] += packet["time_s"] - packet["born_s"]
            state.tally[packet["demand"], HOPS] += packet["hops"]
        elif np.isinf(view.hops_to_go[tree, node]):
            fate = NO_ROUTE
        elif packet["hops"] >= view.max_hops:
            fate = HOP_LIMIT
        else:
            going[count], forced[count] = number, ports.down[tree, node]
            if forced[count] < 0 and (ports.out.shape[1] == 1 or ports.out[node, 1] < 0):
                forced[count] = ports.out[node, 0]
            count += 1
            continue
        _end(state, number, fate)
    return going[:count], forced[:count]


@njit(cache=True)
def leave(
    view: View, state: State, slot: int, going: Ints, forced: Ints, scores: Floats, luck: Floats
) -> tuple[Ints, Bools]:
    """Queue each packet at its best-scored port that has room.

    Returns the ports taken (or -1), and which ports had room when each packet came.
    `scores` has a row for each packet that has a choice; `luck` is uniform, one for each packet.
    """
    arcs, ports = state.arcs, view.ports
    taken, had_room, row = np.full(len(scores), -1), np.zeros(scores.shape, np.bool_), 0
    for index, number in enumerate(going):
        packet, arc = state.packets[number], forced[index]
        now_s = packet["time_s"]
        if arc < 0:
            best = -np.inf
            for port in range(scores.shape[1]):
                way = ports.out[packet["node"], port]
                roomy = way >= 0 and arcs[way, IDLE_AT] - now_s <= arcs[way, ROOM]
                had_room[row, port] = roomy
                if roomy and scores[row, port] > best:
                    best, arc, taken[row] = scores[row, port], way, port
            row += 1
        fate = QUEUE_FULL
        if arc >= 0 and arcs[arc, IDLE_AT] - now_s <= arcs[arc, ROOM]:
            arcs[arc, IDLE_AT] = max(now_s, arcs[arc, IDLE_AT]) + arcs[arc, SEND_TIME]
            state.tally[packet["demand"], ENERGY] += arcs[arc, SEND_ENERGY]
            packet["time_s"] = arcs[arc, IDLE_AT] + ports.delay_s[arc]
            packet["previous"], packet["node"] = packet["node"], ports.head[arc]
            packet["hops"] += 1
            if luck[index] < arcs[arc, LOSS]:
                fate = LINK_LOSS
            elif packet["time_s"] - packet["born_s"] > state.deadline_s:
                fate = DEADLINE
            else:
                due = max(slot + 1, int(packet["time_s"] / SLOT_S)) % len(state.due)
                packet["later"], state.due[due] = state.due[due], number
                continue
        _end(state, number, fate)
    return taken, had_room
