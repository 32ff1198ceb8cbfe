"""Each learned policy beside its tuned rival, on shells, traffic and links unseen in training."""

from rich.console import Console

from benchmarks.learning import chaining, congestion, routing
from benchmarks.options import Figures, Options


def run(options: Options) -> Figures:
    figures: Figures = {}
    for name, part in (("FL-A2C", routing), ("QLCC", congestion), ("TACA", chaining)):
        with Console(stderr=True).status(name):
            figures |= part.run(options)
    return figures
