"""Moments that come round at a fixed interval, such as those at which links are chosen again."""

import math
from datetime import datetime
from typing import NamedTuple

from skyslice.scenario import Scenario

_GOLDEN = (1 + math.sqrt(5)) / 2


class Cycle(NamedTuple):
    """In whole wall seconds on the run's clock."""

    every_s: int
    #: The first of the moments from 0 on.
    first_s: int = 0
    #: The share of the moments at which a station must leave its satellite.
    change_share: float = 0.0

    def forces_change(self, station: int, t_s: int) -> bool:
        """Steps of the golden ratio spread the changes evenly, and never repeat."""
        period, since_s = divmod(t_s - self.first_s, self.every_s)
        return not since_s and (period * _GOLDEN + station * math.sqrt(2)) % 1 < self.change_share

    def next_s(self, t_s: float) -> int:
        """The first at or after a time."""
        return math.ceil((t_s - self.first_s) / self.every_s) * self.every_s + self.first_s


def handover_cycle(scenario: Scenario, start: datetime) -> Cycle | None:
    """An access model's reconfigurations, or else the multiples of `handover.interval_s`."""
    if every_s := scenario.access.reconfigure_every_s:
        first_s = (scenario.access.reconfigure_at_s - round(start.timestamp())) % every_s
        return Cycle(every_s, first_s, scenario.access.change_share)
    return Cycle(scenario.handover.interval_s) if scenario.handover.interval_s else None
