"""A station's users behind a base station and a surface, window by window."""

import zlib
from collections.abc import Sequence

import numpy as np

from policies.registry import Policy
from policies.starris.problem import Rules
from policies.starris.scene import Scene, check_size, estimate
from policies.starris.surface import REGISTRY, Surface, check_policy
from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError, suggest
from skyslice.scenario.cells import CellSettings, SliceUsers


def check_cell(settings: CellSettings, slices: Sequence[str], policy: Policy | None = None) -> None:
    """Refuse a cell that could not run. Imports no policy."""
    try:
        for name in settings.users:
            if name not in slices:
                raise InputError(f"users: no slice {name!r}; {suggest(name, slices)}")
        check_size(len(_users(settings, slices)[0]), settings.antennas)
        check_policy(settings, policy)
    except InputError as error:
        raise InputError(f"the cell at {settings.station}: {error}") from None


def scene_of(settings: CellSettings, slices: Sequence[str]) -> Scene:
    """With the users of every slice."""
    return Scene(settings, _users(settings, slices)[1])


def _users(settings: CellSettings, slices: Sequence[str]) -> tuple[Ints, Bools, Floats]:
    """For each user: its slice, whether it is indoors, and its minimum rate."""
    groups = [
        settings.model_copy(
            update=settings.users.get(name, SliceUsers()).model_dump(exclude_none=True)
        )
        for name in slices
    ]
    counts = [count for each in groups for count in (each.outdoors, each.indoors)]
    owner, indoor = np.divmod(np.repeat(np.arange(len(counts)), counts), 2)
    return owner, indoor == 1, np.array([each.min_rate for each in groups], float)[owner]


class Cell:
    """Users keep their places for the run; their channels fade anew in each window."""

    def __init__(
        self, settings: CellSettings, slices: Sequence[str], seed: int, policy: Policy | None = None
    ) -> None:
        check_cell(settings, slices, policy)
        self._owner, _, min_rates = _users(settings, slices)
        self._headcount = np.bincount(self._owner, minlength=len(slices))
        self._rules = Rules.of(settings, min_rates)
        self._scene = scene_of(settings, slices)
        self._key = (seed, zlib.crc32(settings.station.encode()))
        self._places = self._scene.place(np.random.default_rng((*self._key, 0)), 1)[0]
        self._surface = Surface(settings, seed, policy)
        #: How many of each slice's users fell short of their minimum rate in the last window.
        self.unmet_users = np.zeros_like(self._headcount)
        if REGISTRY.is_builtin(policy or settings.policy):
            # Compile now, and not against the first window's deadline.
            self.step(0)

    def step(self, window: int) -> Floats:
        """Each slice's spectral efficiency in bit/s/Hz; infinity if it has no users here.

        A slice's users get equal bit rates, so each takes blocks in inverse proportion to its own
        efficiency, and a block carries their harmonic mean. That is zero if any of them is cut off.
        """
        rng = np.random.default_rng((*self._key, 1, window))
        channels = self._scene.fade(rng, self._places)
        known = estimate(channels, self._rules.csi_error, rng)
        rates = self._surface.configure(known, self._rules).rates(channels)
        self.unmet_users = np.bincount(
            self._owner[self._rules.short(rates)], minlength=len(self._headcount)
        )
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            blocks_per_bit = np.bincount(self._owner, 1 / rates, len(self._headcount))
            return np.where(self._headcount > 0, self._headcount / blocks_per_bit, np.inf)
