"""The stations' cells: each one's surface policy, beside the same cell with its surface off."""

import math

import numpy as np

from controller.core.fallbacks import gave_way
from policies.starris import Cell
from skyslice.arrays import Floats
from skyslice.geometry.nodes import StationIndex
from skyslice.network import Network
from skyslice.record.rows import CellRow, EventRow
from skyslice.scenario.cells import CellSettings

SAFE_SURFACE = "off"


def with_safe_surface(cell: CellSettings) -> CellSettings:
    """The same cell under the safe policy. Its weights belong to its own policy, so they go."""
    return cell.model_copy(update={"policy": SAFE_SURFACE, "weights": None})


class Cells:
    def __init__(self, network: Network) -> None:
        scenario = self._scenario = network.scenario
        self._slices = [each.name for each in scenario.slices]
        self._cells = {
            network.cell_index(cell.station, "cells"): (
                cell,
                Cell(cell, self._slices, scenario.seed, scenario.policy(cell.policy)),
                Cell(with_safe_surface(cell), self._slices, scenario.seed),
            )
            for cell in scenario.cells
        }

    def rates_bps(
        self, window: int, rows: list[CellRow], events: list[EventRow]
    ) -> dict[StationIndex, Floats]:
        """By station, what a block carries in each direction for each slice's users in a window."""
        rates_bps, start_s = {}, window * self._scenario.slicing.window_s
        for station, (settings, cell, bare) in self._cells.items():
            without = bare.step(window)
            try:
                efficiency, unmet = cell.step(window), cell.unmet_users
            except Exception as error:  # A user's policy may raise anything.
                events.append(gave_way(start_s, settings.policy, SAFE_SURFACE, error))
                efficiency, unmet = without, bare.unmet_users
            radio = self._scenario.radio
            rates_bps[station] = np.outer(list(map(radio.block_hz, radio.carriers)), efficiency)
            figures = (each.tolist() for each in (efficiency, without, unmet))
            rows += [
                CellRow(start_s, settings.station, *each)
                for each in zip(self._slices, *figures, strict=True)
                if math.isfinite(each[1])
            ]
        return rates_bps
