"""Takes the rows that the controller and the launcher send for the record."""

import math
import threading
from collections import deque

from skyslice.protocol.controller_requests import WriteRows
from skyslice.record.store import Recorder


class RemoteRows:
    """Keeps each message's rows once, except those that reach past `end_s`."""

    def __init__(self, recorder: Recorder, window_s: float) -> None:
        self._recorder = recorder
        #: How long after its `t_s` a table's row ends, if it does not end then.
        self._lasts_s = {"windows": window_s}
        self._keys: deque[str] = deque(maxlen=1000)
        self._lock = threading.Lock()
        self.end_s = math.inf
        #: The start of the last window that has rows.
        self.judged_s = -math.inf

    def write(self, message: WriteRows) -> None:
        with self._lock:
            if message.key in self._keys:
                return
            self._keys.append(message.key)
            self.judged_s = max(
                [self.judged_s, *(t_s for t_s, *_ in message.tables.get("windows", ()))]
            )
        self._recorder.count_unwritten(message.dropped)
        self._recorder.write(
            {
                table: [
                    (t_s, *rest)
                    for t_s, *rest in rows
                    if t_s + self._lasts_s.get(table, 0) <= self.end_s
                ]
                for table, rows in message.tables.items()
            }
        )
