"""What `size` found, over its seeds."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from skyslice.files.writing import replacing, write_csv
from workbench.sweeps.estimates import Estimate, Estimates, estimate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from workbench.sizing.search import Sizes


class PoolSize(NamedTuple):
    allocator: str
    station: str
    #: The most that any seed needed.
    blocks: int
    seeds: int
    mean: float
    #: None if the seeds do not differ.
    ci95_low: float | None
    ci95_high: float | None


class SizeResult:
    """`found` has each allocator's searches, one for each seed."""

    def __init__(self, folder: Path, found: Mapping[str, list["Sizes"]]) -> None:
        self.folder, self._found = folder, found

    @cached_property
    def stops(self) -> dict[str, list[str]]:
        """For each allocator that no pool is enough for, with some seed, what stands in the way."""
        reasons = {
            name: list(dict.fromkeys(stop for each in searches for stop in each.stops))
            for name, searches in self._found.items()
        }
        return {name: stops for name, stops in reasons.items() if stops}

    @cached_property
    def rows(self) -> list[PoolSize]:
        """For each of the other allocators, and each station."""
        return [
            PoolSize(name, station, max(needed), *estimate(needed))
            for name, searches in self._found.items()
            if name not in self.stops
            for station in searches[0].blocks
            for needed in [[each.blocks[station] for each in searches]]
        ]

    @property
    def sizes(self) -> "pd.DataFrame":
        """The rows, as in `sizes.csv`."""
        import pandas as pd

        return pd.DataFrame(self.rows, columns=PoolSize._fields)

    def plot(self) -> "Figure":
        from workbench.sweeps.plots import plot

        found: Estimates = {
            (row.station, row.allocator): {
                "blocks": Estimate(row.seeds, row.mean, row.ci95_low, row.ci95_high)
            }
            for row in self.rows
        }
        return plot(["station", "allocator"], found, "blocks")

    def save(self) -> None:
        with (
            replacing(self.folder / "sizes.csv") as draft,
            draft.open("w", encoding="utf-8", newline="") as stream,
        ):
            write_csv(stream, PoolSize._fields, self.rows)
        (self.folder / "sizes.png").unlink(missing_ok=True)
        if self.rows:
            with replacing(self.folder / "sizes.png") as draft:
                self.plot().savefig(draft, format="png", dpi=150)
