"""Figures of one run or several. A figure whose measurements no run has is left out."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skyslice.files.writing import replacing
from workbench.report.style import (
    COLUMN_IN,
    MARKERS,
    PAGE_IN,
    NotebookFigure,
    label,
    paper_style,
    pen,
    saved,
)
from workbench.run import Run

#: A curve has about this many points at most, so that files stay small.
_POINTS = 400
_PANELS_ACROSS = 3
FIGURES = "allocation", "violations", "throughput", "round-trip", "delay-error"
_FILLINGS = "full", "none", "left", "bottom", "right", "top"
_MEASURED = "FROM probes WHERE rtt_ms IS NOT NULL"
#: Draws one slice of one run, given the run's number and how many runs there are.
_Draw = Callable[[Axes, Run, str, int, int], None]


def draw_figures(runs: Sequence[Run], kind: str) -> dict[str, bytes]:
    """By name, as "pdf" or "svg"."""
    with paper_style():
        return {name: saved(figure, kind) for name, figure in make_figures(runs).items()}


def export_figures(runs: Sequence[Run], folder: Path, kinds: Iterable[str]) -> list[Path]:
    """Also in any kind that an earlier export left there, so that none of its figures stays."""
    earlier = {folder / f"{name}.{kind}" for name in FIGURES for kind in ("pdf", "svg")}
    earlier = set(filter(Path.exists, earlier))
    written = []
    for kind in dict.fromkeys([*kinds, *sorted(path.suffix[1:] for path in earlier)]):
        for name, image in draw_figures(runs, kind).items():
            written.append(folder / f"{name}.{kind}")
            with replacing(written[-1]) as draft:
                draft.write_bytes(image)
    for path in earlier.difference(written):
        path.unlink()
    return written


def make_figures(runs: Sequence[Run]) -> dict[str, Figure]:
    with paper_style():
        figures = {
            "allocation": _by_slice(runs, _allocation, "Time (s)", "Blocks per pool"),
            "violations": _by_slice(runs, _violations, "Mean blocks per pool", "Violated (%)"),
            "throughput": _by_slice(runs, _throughput, "Time (s)", "Delivered (Mbit/s)"),
            "round-trip": _by_slice(runs, _round_trip, "Round trip (ms)", "Share of probes"),
            "delay-error": _delay_error(runs),
        }
        return {name: each for name, each in figures.items() if _add_legend(each)}


def _by_slice(runs: Sequence[Run], draw: _Draw, across: str, up: str) -> Figure:
    names = list(dict.fromkeys(name for run in runs for name in run.slices))
    columns = min(len(names), _PANELS_ACROSS)
    rows = math.ceil(len(names) / columns)
    figure = NotebookFigure((PAGE_IN if columns > 1 else COLUMN_IN, 0.4 + 1.7 * rows))
    for place, name in enumerate(names):
        axes = figure.add_subplot(rows, columns, place + 1)
        for number, run in enumerate(runs):
            if name in run.slices:
                draw(axes, run, name, number, len(runs))
        axes.set(title=label(name), xlabel=across, ylabel="" if place % columns else up)
        axes.set_ylim(0, 1.06 * axes.dataLim.y1 if axes.dataLim.y1 > 0 else 1)
    return figure


def _add_legend(figure: Figure) -> bool:
    """Returns whether there was a line. They are named by `gid`, as labels hide a leading _."""
    lines = {line.get_gid(): line for axes in figure.axes for line in axes.lines}
    for axes in figure.axes:
        for line in axes.lines:
            line.set_gid("")
    if lines:
        longest = max(len(str(name)) for name in lines)
        columns = max(1, int(figure.get_figwidth() / (0.5 + 0.06 * longest)))
        figure.set_figheight(figure.get_figheight() + 0.15 * (len(lines) // columns))
        names = [label(str(name)) for name in lines]
        figure.legend(lines.values(), names, loc="outside upper center", ncols=columns)
    return bool(lines)


def _over_time(axes: Axes, rows: list[Any], name: str, **style: Any) -> None:
    """A long series is averaged in equal stretches."""
    if rows:
        parts = np.array_split(np.array(rows, float), min(len(rows), _POINTS))
        axes.plot(*np.array([part.mean(axis=0) for part in parts]).T, gid=name, **style)


def _distribution(axes: Axes, rows: list[Any], name: str, **style: Any) -> None:
    if rows:
        shares = np.linspace(0, 1, _POINTS + 1)
        axes.plot(np.quantile(rows, shares), shares, gid=name, **style)


def _allocators(run: Run, name: str) -> list[tuple[str, int, float, float | None]]:
    """Each with whether it was a shadow, its mean blocks, and its violation rate if any."""
    query = (
        "SELECT allocator, shadow, avg(blocks), avg(violated) FILTER (WHERE NOT idle) "
        "FROM windows WHERE slice = ? GROUP BY 2, 1"
    )
    return run.rows(query, name)


def _allocation(axes: Axes, run: Run, name: str, number: int, runs: int) -> None:
    """One run shows its shadows too. Several show the allocators that acted."""
    query = "SELECT t_s, avg({}) FROM windows WHERE slice = ? AND {} GROUP BY 1"
    demand = run.rows(query.format("peak_blocks", "NOT shadow"), name)
    if runs > 1:
        faint = pen(number) | {"linewidth": 0.6, "alpha": 0.35}
        _over_time(axes, demand, f"{run.name}, peak demand", **faint)
        blocks = run.rows(query.format("blocks", "NOT shadow"), name)
        _over_time(axes, blocks, run.name, **pen(number))
        return
    _over_time(axes, demand, "peak demand", color="0.65")
    for index, (allocator, shadow, *_) in enumerate(_allocators(run, name)):
        own = query.format("blocks", "allocator = ? AND shadow = ?")
        blocks = run.rows(own, name, allocator, shadow)
        _over_time(axes, blocks, allocator + " (shadow)" * shadow, **pen(index))


def _violations(axes: Axes, run: Run, name: str, number: int, runs: int) -> None:
    allocators = _allocators(run, name)
    for index, (allocator, shadow, blocks, violated) in enumerate(allocators):
        if violated is None:
            continue
        # Among several runs a shape is a run's, and its filling tells its allocators apart.
        own = number if runs > 1 else index
        axes.plot(
            blocks,
            100 * violated,
            MARKERS[own % len(MARKERS)],
            color=pen(own)["color"],
            fillstyle=_FILLINGS[index % len(_FILLINGS) if runs > 1 else shadow],
            gid=f"{run.name}, " * (runs > 1) + allocator + " (shadow)" * shadow,
            clip_on=False,
        )
    if allocators:
        delta = run.facts["scenario"]["slices"][run.slices.index(name)]["delta"]
        axes.axhline(100 * delta, color="0.4", linewidth=0.7, linestyle=":", gid="δ")
        axes.set_xlim(0, 1.1 * max(axes.dataLim.x1, 1))


def _throughput(axes: Axes, run: Run, name: str, number: int, _: int) -> None:
    """An interval in which nothing arrived has no rows, and counts as zero."""
    query = "SELECT t_s, total(bytes) FROM deliveries WHERE slice = ? GROUP BY 1"
    if rows := run.rows(query, name):
        interval_s = run.facts["scenario"]["record"]["interval_s"]
        times_s, sizes = np.array(rows).T
        end_s = run.facts.get("end_s", times_s[-1])
        step_s = interval_s * math.ceil(end_s / interval_s / _POINTS)
        edges_s = step_s * np.arange(max(1, math.floor(end_s / step_s)) + 1)
        totals = np.histogram(times_s - interval_s / 2, edges_s, weights=sizes)[0]
        axes.plot(edges_s[1:], 8e-6 * totals / step_s, gid=run.name, **pen(number))


def _round_trip(axes: Axes, run: Run, name: str, number: int, _: int) -> None:
    rows = run.rows(f"SELECT rtt_ms {_MEASURED} AND kind = 'slice' AND slice = ?", name)
    _distribution(axes, rows, run.name, **pen(number))


def _delay_error(runs: Sequence[Run]) -> Figure:
    figure = NotebookFigure((COLUMN_IN, 2.1))
    axes = figure.add_subplot(xlabel="|Measured − geometric| round trip (ms)", ylim=(0, 1))
    query = f"SELECT abs(rtt_ms - geometric_ms) {_MEASURED} AND geometric_ms IS NOT NULL"
    for number, run in enumerate(runs):
        _distribution(axes, run.rows(query), run.name, **pen(number))
    axes.set_xscale("symlog", linthresh=0.01, linscale=0.5)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(ylabel="Share of probes", xlim=(0, None))
    return figure
