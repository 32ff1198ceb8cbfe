"""Keeps what the allocators have learned in a file, so that a restarted controller goes on."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from policies.slicing import Allocator, load_states, save_states
from skyslice.errors import InputError
from skyslice.record.rows import EventRow


@dataclass(frozen=True)
class Checkpoint:
    #: Names the run and the master's term. With each, learning starts from the file or afresh.
    run: str
    path: Path | None = None

    def save(self, allocators: Mapping[str, Allocator]) -> None:
        if self.path:
            save_states(self.path, allocators)

    def resume(self, allocators: Mapping[str, Allocator], now: float) -> list[EventRow]:
        """A file that cannot be used is set aside, and not overwritten."""
        if not (self.path and self.path.exists()):
            return []
        try:
            load_states(self.path, allocators)
        except InputError as error:
            names = (self.path.with_suffix(f".unused-{number}") for number in count(1))
            aside = self.path.rename(next(name for name in names if not name.exists()))
            return [EventRow(now, "checkpoint", "set aside", f"as {aside.name}: {error}")]
        return [EventRow(now, "checkpoint", "resumed", str(self.path))]
