"""What every benchmark is told."""

from dataclasses import dataclass
from pathlib import Path

Figures = dict[str, float]


@dataclass(frozen=True)
class Options:
    #: Smaller inputs and fewer repeats, to finish in under a minute.
    quick: bool
    #: Redraws every input.
    seed: int
    #: An existing folder for plots and tables.
    out: Path
