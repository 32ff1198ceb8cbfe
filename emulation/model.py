"""The part of an `Engine` that the fluid and the packet models share: time, and the record."""

import gc
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import ClassVar

from skyslice.garbage import collect_seldom
from skyslice.network import Network
from skyslice.record.rows import Row
from skyslice.record.store import Recorder

#: The record is written each time this many rows have gathered.
_BATCH_ROWS = 5_000


class Model(ABC):
    """Times are seconds on the run's clock, which live would be wall seconds."""

    #: As the record names the engine.
    name: ClassVar[str]

    def __init__(self, network: Network, end_s: float) -> None:
        self.network = network
        self._now, self._end_s = 0.0, end_s
        self._rows: list[Row] = []

    @property
    def elapsed_s(self) -> float:
        return self._now

    @property
    def has_begun(self) -> bool:
        return self._now > 0

    @contextmanager
    def started(self, folder: Path) -> Iterator[None]:
        recorder = self._recorder = Recorder(folder, self.network.scenario, self.name)
        with closing(recorder), _rare_collections():
            recorder.note(ready_s=0.0, **self.network.station_names)
            try:
                yield
            except KeyboardInterrupt:
                # It may have come in the middle of a step, so only finished rows are kept.
                recorder.add(self._rows)
                recorder.note(end_s=self._now, complete=False)
                raise
            figures = self._finish() if self.has_begun else {}
            recorder.add(self._rows)
            recorder.note(end_s=self._now, figures=figures, complete=self._now >= self._end_s)

    def advance(self) -> bool:
        self._step()
        if len(self._rows) > _BATCH_ROWS:
            rows, self._rows = self._rows, []
            self._recorder.add(rows)
        return self._now < self._end_s

    def advance_unrecorded(self) -> list[Row]:
        """As `advance`, for a model that is never `started`. Returns the rows since the last."""
        self._step()
        rows, self._rows = self._rows, []
        return rows

    @abstractmethod
    def _step(self) -> None:
        """Move `_now` on, no further than `_end_s`, and add to `_rows`."""

    @abstractmethod
    def _finish(self) -> dict[str, float]:
        """Add the rows of what is still under way. Returns figures that have no table."""


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Rows and routes are many small tuples, which would keep the cycle collector busy."""
    thresholds = gc.get_threshold()
    collect_seldom()
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
