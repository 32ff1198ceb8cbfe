"""How figures look: sized for a paper's columns, with real text, and readable without colour."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

#: Inches: one column of a two-column page, and both.
COLUMN_IN, PAGE_IN = 3.5, 7.16
#: Okabe and Ito's palette for colour-blind readers.
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
#: As many as the colours, so that each line can be told from the others in grey.
_DASHES = "-", "--", ":", "-.", (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1)), (0, (1, 3))
MARKERS = "osD^vP*"
_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "skyslice",
    # Dollar signs in a name are not mathematics.
    "text.parse_math": False,
    "text.usetex": False,
}


class NotebookFigure(Figure):
    """Shows itself in a notebook. A plain one does so only after pyplot has drawn something."""

    def _repr_png_(self) -> bytes:
        return saved(self, "png")


def paper_style() -> AbstractContextManager[None]:
    """Make and save figures inside it."""
    return matplotlib.rc_context(_SETTINGS)


def pen(index: int) -> dict[str, Any]:
    """Beyond the first lines, each further lot has a marker too."""
    lot, place = divmod(index, len(COLOURS))
    marks = {"marker": MARKERS[lot % len(MARKERS)], "markevery": 0.15, "markersize": 3}
    return {"color": COLOURS[place], "linestyle": _DASHES[place], **(marks if lot else {})}


def label(name: str) -> str:
    """A name on one line, without the control characters that SVG cannot hold."""
    return "".join(each if each.isprintable() else " " for each in name)


def saved(figure: Figure, kind: str) -> bytes:
    """As "pdf", "svg" or "png"."""
    stream = io.BytesIO()
    figure.savefig(stream, format=kind, dpi=200)
    return stream.getvalue()
