"""An episode's decisions, each joined to the same packet's next one."""

import numpy as np

from policies.routing.fl_a2c.settings import DELAY_UNIT_S, GAMMA, Training
from policies.routing.packets.features import (
    FEATURES,
    FULL,
    LOCAL_FEATURES,
    PRICE,
    QUEUE,
)
from policies.routing.packets.simulator import Decisions, PacketSimulator
from skyslice.arrays import Bools, Floats, Ints


def feature_count(settings: Training) -> int:
    return FEATURES if settings.priced else LOCAL_FEATURES


class Experience:
    """`rows` holds the decisions. A row's `after` is the next row of its packet, or -1.

    Rewards are shaped by a potential, the return of an unhindered packet. That leaves the best
    policy as it was, and spares every learner from having to learn the distances.
    """

    def __init__(self, ports: int, settings: Training) -> None:
        self._settings = settings
        fields: list[tuple] = [(name, "i4") for name in ("agent", "action", "before", "after")]
        fields += [("time_s", "f8"), ("potential", "f4"), ("reward", "f4"), ("gain", "f4")]
        fields += [("features", "f4", (ports, feature_count(settings))), ("is_open", "?", (ports,))]
        self.rows = np.zeros(1 << 16, np.dtype(fields, align=True))
        self._size = 0
        self._latest = np.full(0, -1)
        # Each slot adds two entries to the first list, and one to the second.
        self._rewarded: list[Ints] = []
        self._final: list[Ints] = []

    def record(
        self, simulator: PacketSimulator, decisions: Decisions, taken: Ints, had_room: Bools
    ) -> None:
        """Note the slot that has just been forwarded."""
        ended, end_s, delivered = simulator.ended()
        sent = np.flatnonzero(taken >= 0)
        number, packets = decisions.number[sent], decisions.packets.take(sent)
        if (top := max(number.max(initial=0), ended.max(initial=0))) >= len(self._latest):
            self._latest = np.r_[self._latest, np.full(top + 1, -1)]
        index = np.arange(self._size, self._size + len(sent))
        self._size += len(sent)
        if self._size > len(self.rows):
            self.rows.resize(2 * self._size, refcheck=False)
        new = self.rows[self._size - len(sent) : self._size]
        at, view = (packets["tree"], packets["node"]), simulator.view
        new["agent"], new["action"], new["time_s"] = at[1], taken[sent], packets["time_s"]
        new["features"], new["is_open"] = (
            decisions.features[sent, :, : feature_count(self._settings)],
            (decisions.is_open & had_room)[sent],
        )
        new["reward"] = -self._settings.toll * decisions.features[sent, taken[sent], QUEUE] / FULL
        new["potential"] = GAMMA ** view.hops_to_go[at] - view.delay_to_go_s[at] / DELAY_UNIT_S
        if self._settings.priced:
            worth = view.unit_s / DELAY_UNIT_S
            new["reward"] -= worth * decisions.features[sent, taken[sent], PRICE]
            new["potential"] -= worth * simulator.prices.ahead[at]
        new["before"], new["after"] = self._latest[number], -1
        self._reward(self._latest[number], new["time_s"], GAMMA * new["potential"], index)
        self._latest[number] = index
        last = self._latest[ended]
        drop = self._settings.drop
        lost = -1.0 if drop is None else self.rows["potential"][last] - drop
        self._reward(last, end_s, np.where(delivered, 1.0, lost), np.full(len(last), -1))
        self._final.append(last[last >= 0])
        self._latest[ended] = -1

    def rewarded(self, slots: int) -> Ints:
        """The rows whose reward became known in the last so many slots."""
        return np.concatenate(self._rewarded[-2 * slots :])

    def finished(self, slots: int) -> Ints:
        """All rows of the packets that ended in the last slots, with their returns in `gain`."""
        rows = np.concatenate(self._final[-slots:])
        found, gain = [rows], np.zeros(len(rows))
        while len(rows):
            self.rows["gain"][rows] = gain = self.rows["reward"][rows] + GAMMA * gain
            before = self.rows["before"][rows]
            rows, gain = before[before >= 0], gain[before >= 0]
            found.append(rows)
        return np.concatenate(found)

    def _reward(self, rows: Ints, time_s: Floats, worth: Floats, after: Ints) -> None:
        known = rows >= 0
        rows = rows[known]
        delay_s = time_s[known] - self.rows["time_s"][rows]
        gained = worth[known] - self.rows["potential"][rows]
        self.rows["reward"][rows] += gained - delay_s / DELAY_UNIT_S
        self.rows["after"][rows] = after[known]
        self._rewarded.append(rows)
