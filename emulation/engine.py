"""What the live, fluid and packet engines have in common, and how a run of any of them is kept."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from skyslice.network import Network
from skyslice.record.folder import new_run_folder, release_run_folder
from skyslice.record.summary import finish_record


class Engine(Protocol):
    """Plays one run of a scenario. Making it checks what it can, and starts nothing."""

    @property
    def network(self) -> Network: ...

    @property
    def elapsed_s(self) -> float:
        """How much of its duration has passed, on the run's clock."""

    @property
    def has_begun(self) -> bool:
        """Whether it has measured anything."""

    def started(self, folder: Path) -> AbstractContextManager[object]:
        """Runs in a new run's folder. Leaving ends it, and closes its record."""

    def advance(self) -> bool:
        """Go on a little. Returns False once the run is over."""


@contextmanager
def recording(engine: Engine, out: Path | None) -> Iterator[Path]:
    """Start a run, and give its folder.

    Leaving writes the summary or, if the run never began, frees the folder for another.
    """
    folder, has_failed = new_run_folder(out, engine.network.scenario), False
    try:
        with engine.started(folder):
            yield folder
    except Exception:
        has_failed = True
        raise
    finally:
        if engine.has_begun:
            finish_record(folder)
        else:
            release_run_folder(folder, keep_logs=has_failed)
