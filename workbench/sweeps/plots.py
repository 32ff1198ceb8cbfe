"""A plot for each figure: the first varied key along the axis, and a series for the others."""

from collections.abc import Sequence

from matplotlib import rc_context
from matplotlib.figure import Figure

from workbench.report.style import NotebookFigure
from workbench.sweeps.estimates import Estimate, Estimates, as_number


def plot(keys: Sequence[str], found: Estimates, figure: str) -> Figure:
    """Numbers make a line; names stand side by side."""
    ticks = list(dict.fromkeys(point[0] if keys else "" for point in found))
    numbers = {tick: value for tick in ticks if (value := as_number(tick)) is not None}
    numeric = len(numbers) == len(ticks)
    places = numbers if numeric else {tick: float(at) for at, tick in enumerate(ticks)}
    series: dict[tuple[str, ...], list[tuple[float, Estimate]]] = {}
    for point, figures in found.items():
        if figure in figures:
            place = places[point[0] if keys else ""]
            series.setdefault(point[1:], []).append((place, figures[figure]))
    with rc_context({"text.parse_math": False}):
        axes = (canvas := NotebookFigure(layout="constrained")).subplots()
        drawn = []
        for number, marks in enumerate(series.values()):
            marks.sort(key=lambda mark: mark[0])
            shift = 0 if numeric else 0.5 * (number - (len(series) - 1) / 2) / len(series)
            x, y = [place + shift for place, _ in marks], [each.mean for _, each in marks]
            half = [0 if each.high is None else each.high - each.mean for _, each in marks]
            drawn.append(axes.errorbar(x, y, half, fmt="o-" if numeric else "o", capsize=4))
        if not numeric:
            axes.set_xticks(range(len(ticks)), ticks, rotation=20, ha="right")
            axes.set_xlim(-0.5, len(ticks) - 0.5)
        if len(keys) > 1:
            axes.legend(drawn, map(", ".join, series), title=", ".join(keys[1:]))
        axes.set(xlabel=keys[0] if keys else "", ylabel=figure, title="Mean and 95% interval")
        axes.grid(alpha=0.3)
    return canvas
