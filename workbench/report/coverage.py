"""The figure of `check --plot`: where the constellation serves, and each station's gaps."""

from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from skyslice.arrays import Floats
from skyslice.files.writing import replacing
from skyslice.geometry.sky import Sky, Station
from skyslice.network import Network
from skyslice.surveys.coverage import coverage
from workbench.dashboard.page import land_rings
from workbench.dashboard.sky import ground_points_deg
from workbench.report.style import PAGE_IN, label, paper_style, saved

#: The timeline shows this many stations at most: those that are covered least.
MOST_STATIONS = 30
_CELL_DEG, _SAMPLES = 3, 720
#: Fewer moments are looked at for a large shell, to keep within this many lines of sight.
_MOST_SIGHTS = 2e8
_LINKED, _GAP, _INK = "#bcd9ec", "#d55e00", "#1d2733"
_LEVELS = 0, 1e-6, 50, 90, 100 - 1e-6, 100.1
_SHADES = "#f0f0f0", "#eeb58d", "#f8dcb8", "#f4f3d5", "#cfe5f3"
_Gaps = list[tuple[float, float]]


def plot_coverage(network: Network, duration_s: float, path: Path) -> None:
    """Over the first `duration_s` scenario seconds, in the format that the file's ending names."""
    until_s = duration_s / network.scenario.time_scale
    rows_in = 0.7 + 0.16 * min(len(network.cells), MOST_STATIONS)
    with paper_style():
        figure = Figure((PAGE_IN, 4.1 + rows_in))
        grid = figure.add_gridspec(2, height_ratios=[4.1, rows_in])
        above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        _draw_map(above.add_subplot(), network, until_s)
        _draw_timeline(below.add_subplot(), network, until_s)
        image = saved(figure, path.suffix[1:].lower())
    with replacing(path) as draft:
        draft.write_bytes(image)


def share_in_sight(sky: Sky, until_s: float) -> Floats:
    """For each cell of the map, south to north and west to east: how often it sees a satellite."""
    lats, lons = (np.arange(_CELL_DEG / 2 - end, end, _CELL_DEG) for end in (90, 180))
    cells = tuple(Station(name=" ", lat=lat, lon=lon) for lat, lon in product(lats, lons))
    grid = Sky(sky.constellation, cells, sky.ground, sky.time_scale)
    moments = int(np.clip(_MOST_SIGHTS / len(cells) / sky.satellites, 8, 120))
    return _in_sight(grid, np.linspace(0, until_s, moments)).mean(axis=0).reshape(len(lats), -1)


def _in_sight(sky: Sky, times_s: Floats) -> np.ndarray:
    margins = (sky.ground_margin(sky.orbits(np.array([t_s])))[0] for t_s in times_s)
    return np.array([(margin > 0).any(axis=1) for margin in margins])


def _draw_map(axes: Axes, network: Network, until_s: float) -> None:
    image = axes.imshow(
        100 * share_in_sight(network.sky, until_s),
        ListedColormap(_SHADES),
        BoundaryNorm(_LEVELS, len(_SHADES)),
        extent=(-180, 180, -90, 90),
        origin="lower",
        interpolation="nearest",
    )
    rings = [np.reshape(ring, (-1, 2)) / 10 for ring in land_rings()]
    coasts = [ring + np.array([turn, 0]) for ring in rings for turn in (-360, 0, 360)]
    axes.add_collection(LineCollection(coasts, colors="0.45", linewidths=0.35), autolim=False)
    satellites = ground_points_deg(network.sky.orbits(np.zeros(1))[0])
    size = min(5, 1000 / len(satellites))
    axes.scatter(satellites[:, 0], satellites[:, 1], s=size, c="#0072b2", linewidths=0)
    places = np.array([(each.lon, each.lat) for each in network.cells])
    axes.scatter(places[:, 0], places[:, 1], s=16, c="white", edgecolors=_INK, zorder=3)
    for each in network.cells if len(places) <= MOST_STATIONS else ():
        side = -1 if each.lon > 140 else 1
        axes.annotate(
            label(each.name),
            (each.lon, each.lat),
            (4 * side, 3),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
        ).set_in_layout(False)
    axes.set(xlim=(-180, 180), ylim=(-90, 90), xticks=[], yticks=range(-60, 61, 30))
    axes.yaxis.set_major_formatter("{x:g}°")
    axes.set_title("Time with a satellite in sight. Dots are the satellites at the start.")
    axes.text(178, -88, "Made with Natural Earth", ha="right", fontsize=5, color="0.4")
    words = "never", "under 50%", "50–90%", "over 90%", "always"
    keys = [Patch(facecolor=image.cmap(index), edgecolor="0.7") for index in range(len(words))]
    axes.legend(keys, words, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=len(words))


def _draw_timeline(axes: Axes, network: Network, until_s: float) -> None:
    scale, planned = network.scenario.time_scale, network.scenario.ground.antennas != "unlimited"
    gaps = [each.gaps for each in coverage(network, until_s)] if planned else None
    gaps = gaps or _sampled_gaps(network.sky, until_s)
    lost_s = [sum(end - start for start, end in own) for own in gaps]
    shown = sorted(sorted(range(len(gaps)), key=lambda at: -lost_s[at])[:MOST_STATIONS])
    handovers = network.plan.handovers(0, until_s) if planned else []
    for row, station in enumerate(shown):
        band = row - 0.35, 0.7
        axes.broken_barh([(0, scale * until_s)], band, color=_LINKED)
        spans = [(scale * start, scale * (end - start)) for start, end in gaps[station]]
        axes.broken_barh(spans, band, color=_GAP, linewidth=0.3)
        own = [scale * h.t_s for h in handovers if h.station == network.roles.station_node(station)]
        axes.vlines(own, row - 0.35, row + 0.35, _INK, linewidth=0.5)
    names = (
        f"{label(network.cells[at].name)[:30]}  {1 - lost_s[at] / until_s:.1%}" for at in shown
    )
    axes.set_yticks(range(len(shown)), names)
    axes.set(xlim=(0, scale * until_s), ylim=(len(shown) - 0.5, -0.5), xlabel="Scenario seconds")
    which = (
        "Each station" if len(shown) == len(gaps) else f"The {len(shown)} stations covered least"
    )
    axes.set_title(f"{which}: linked in blue, gaps in orange, a line at each handover")


def _sampled_gaps(sky: Sky, until_s: float) -> list[_Gaps]:
    """Unlimited antennas have no plan: a station is linked while it sees any satellite."""
    edges_s = np.linspace(0, until_s, _SAMPLES + 1)
    unseen = ~_in_sight(sky, (edges_s[:-1] + edges_s[1:]) / 2)
    changes = np.diff(unseen, axis=0, prepend=False, append=False).T
    return [[(start, end) for start, end in edges_s[own].reshape(-1, 2)] for own in changes]
