"""Writes the core's events in the controller's log."""

import logging
from collections import deque

from skyslice.record.rows import EventRow, Row

LOG = logging.getLogger("skyslice")
#: A network that ends takes all its switches with it within this time.
_HELD_S = 2.0


class EventLog:
    """Events wait a moment, so that the end of a run does not raise an alarm for each switch."""

    def __init__(self) -> None:
        self._held: deque[tuple[float, EventRow]] = deque()

    def add(self, rows: list[Row], now: float) -> None:
        self._held.extend((now, row) for row in rows if isinstance(row, EventRow))
        while self._held and self._held[0][0] + _HELD_S <= now:
            _log(self._held.popleft()[1])

    def end(self) -> None:
        """The network or the controller is going. Log what is left, except its alarms."""
        while self._held:
            _, event = self._held.popleft()
            if event.kind not in ("switch", "link"):
                _log(event)


def _log(event: EventRow) -> None:
    is_warning = event.kind in ("fallback", "checkpoint")
    LOG.log(logging.WARNING if is_warning else logging.INFO, "%.1f s %s: %s %s", *event)
