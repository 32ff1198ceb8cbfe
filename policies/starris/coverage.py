"""Draws what a surface does on both sides of the wall."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from policies.starris.problem import Answer, Channels
from policies.starris.scene import SURFACE_M, USER_HEIGHT_M, Scene
from skyslice.arrays import Floats

#: The map reaches this far from the wall, and half as far to either side.
DEPTH_M = 12
PIXEL_M = 0.1
FLOOR_DB = -5


def snr_map(scene: Scene, channels: Channels, answer: Answer) -> Floats:
    """Mean SNR in dB at head height, (y, x), for a user with an equal share of the power."""
    steps = np.arange(PIXEL_M / 2, DEPTH_M, PIXEL_M)
    sides = []
    for offsets, coefficients in ((-steps[::-1], answer.reflect), (steps, answer.transmit)):
        x, y = np.meshgrid(SURFACE_M[0] + offsets, steps - DEPTH_M / 2)
        rows = np.stack([x, y, np.full_like(x, USER_HEIGHT_M)], axis=-1)
        sides.append([scene.mean_gain(row, channels.incident, coefficients) for row in rows])
    return 10 * np.log10(np.hstack(sides) / len(channels.indoor) + 1e-30)


def plot_coverage(
    path: Path,
    channels: Channels,
    answers: dict[str, Answer],
    layout: tuple[Scene, Floats] | None,
) -> None:
    """Each user's rate under each answer, and a map for each if the users' places are known."""
    if layout:
        figure = Figure(figsize=(12, 6), layout="constrained")
        panels = figure.subplot_mosaic(
            [list(answers), ["rates"] * len(answers)], height_ratios=(4, 3)
        )
        maps = {name: snr_map(layout[0], channels, each) for name, each in answers.items()}
        peak = max(FLOOR_DB + 10, *(each.max() for each in maps.values()))
        for name, snr_db in maps.items():
            _draw_map(panels[name], snr_db, peak, layout[1])
            panels[name].set_title(name)
        image = panels[name].images[0]
        label = "mean SNR at equal power (dB)"
        figure.colorbar(image, ax=[panels[name] for name in maps], label=label, extend="min")
        bars = panels["rates"]
    else:
        figure = Figure(figsize=(9, 4), layout="constrained")
        bars = figure.subplots()
    _draw_rates(bars, channels, answers)
    figure.savefig(path, dpi=110)


def _draw_map(axes: Axes, snr_db: Floats, peak: float, places: Floats) -> None:
    wall = SURFACE_M[0]
    extent = (wall - DEPTH_M, wall + DEPTH_M, -DEPTH_M / 2, DEPTH_M / 2)
    axes.imshow(snr_db, origin="lower", extent=extent, vmin=FLOOR_DB, vmax=peak)
    axes.axvline(wall, color="white", linewidth=2)
    axes.plot(wall, 0, "s", color="tab:red")
    axes.plot(*places[:, :2].T, "o", color="white", markeredgecolor="black")
    for user, (x, y, _) in enumerate(places):
        axes.annotate(str(user), (x, y), (5, 4), textcoords="offset points", color="white")
    for x, side in ((0.25, "outdoors"), (0.75, "indoors")):
        axes.text(x, 1.02, side, color="grey", ha="center", transform=axes.transAxes)
    axes.set(xlabel="distance from the base station (m)", ylabel="along the wall (m)")


def _draw_rates(axes: Axes, channels: Channels, answers: dict[str, Answer]) -> None:
    order = np.argsort(channels.indoor, kind="stable")
    slots, width = np.arange(len(order)), 0.8 / len(answers)
    for index, (name, answer) in enumerate(answers.items()):
        left = slots - 0.4 + index * width
        axes.bar(left, answer.rates(channels)[order], width, align="edge", label=name)
    axes.axvline(np.sum(~channels.indoor) - 0.5, color="black")
    every = 1 + len(order) // 32
    axes.set_xticks(slots[::every], [str(user) for user in order[::every]])
    axes.set(xlabel="user: outdoors to the left of the wall, indoors to the right")
    axes.set(ylabel="bit/s/Hz")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
