"""The channel model: a base station outdoors, a surface in the wall x = 50 m, and users."""

import math
from dataclasses import replace

import numpy as np

from policies.starris.problem import Channels
from skyslice.arrays import Bools, Complexes, Floats
from skyslice.errors import InputError
from skyslice.scenario.cells import MAX_LINKS, SurfaceSettings

BASE_M = np.array([0.0, 0.0, 10.0])
SURFACE_M = np.array([50.0, 0.0, 3.0])
USER_HEIGHT_M = 1.5
#: The share of a surface link's power in its line of sight: a Rician factor of 3 dB.
SIGHT = 1 / (1 + 10**-0.3)
BLOCKAGE_DB = 20


def check_size(users: int, antennas: int) -> None:
    if users == 0:
        raise InputError("there are no users; put some indoors or outdoors")
    if users * antennas > MAX_LINKS:
        raise InputError(
            f"{users} users times {antennas} antennas is over the limit of {MAX_LINKS}; "
            "use fewer of either"
        )


def budget_amplitude(settings: SurfaceSettings) -> float:
    """√(power / noise), by which links from the base station are scaled."""
    return 10 ** ((settings.power_dbm - settings.noise_dbm) / 20)


def scatter(rng: np.random.Generator, shape: tuple[int, ...]) -> Complexes:
    """Circular Gaussian noise of unit power."""
    return rng.normal(scale=0.5**0.5, size=(*shape, 2)).view(np.complex128)[..., 0]


def estimate(channels: Channels, error: float, rng: np.random.Generator) -> Channels:
    """The least-squares-optimal guess from noisy pilots, missing `error` of each link's power.

    The incident link joins two fixed ends, and is taken as known.
    """
    if not error:
        return channels

    def blur(link: Complexes) -> Complexes:
        power = np.mean(abs(link) ** 2, axis=-1, keepdims=True)
        return (1 - error) * link + np.sqrt(error * (1 - error) * power) * scatter(rng, link.shape)

    return replace(channels, onward=blur(channels.onward), direct=blur(channels.direct))


class Scene:
    """Draws users and channels. Outdoor users come first, unless `indoor` says who is where."""

    def __init__(self, settings: SurfaceSettings, indoor: Bools | None = None) -> None:
        if indoor is None:
            indoor = np.repeat([False, True], [settings.outdoors, settings.indoors])
        check_size(len(indoor), settings.antennas)
        self.settings, self.indoor = settings, indoor
        self.wavelength_m = 0.299792458 / settings.frequency_ghz
        self._gain_at_1m = (self.wavelength_m / (4 * np.pi)) ** 2
        columns = math.ceil(math.sqrt(settings.elements))
        self._elements_m = SURFACE_M + self._grid(settings.elements, columns)
        antennas_m = BASE_M + self._grid(settings.antennas, settings.antennas)
        self._incident_sight = self._sight(antennas_m).T
        self._incident_amplitude = budget_amplitude(settings) * self._surface_amplitude(BASE_M)

    def place(self, rng: np.random.Generator, count: int) -> Floats:
        """Positions, (count, K, 3): 2 to 10 m from the wall, and up to 5 m to either side."""
        low, high = (2, -5, USER_HEIGHT_M), (10, 5, USER_HEIGHT_M)
        places = rng.uniform(low, high, (count, len(self.indoor), 3))
        places[..., 0] = SURFACE_M[0] + np.where(self.indoor, 1, -1) * places[..., 0]
        return places

    def fade(self, rng: np.random.Generator, places: Floats) -> Channels:
        """Channels to users at these places: Rician through the surface, Rayleigh directly."""

        def rician(sight: Complexes, shape: tuple[int, ...]) -> Complexes:
            return SIGHT**0.5 * sight + (1 - SIGHT) ** 0.5 * scatter(rng, shape)

        batch, users = places.shape[:-2], places.shape[:-1]
        elements, antennas = self._incident_sight.shape
        return Channels(
            self._incident_amplitude * rician(self._incident_sight, (*batch, elements, antennas)),
            self._surface_amplitude(places) * rician(self._sight(places), (*users, elements)),
            self._direct_amplitude(places) * scatter(rng, (*users, antennas)),
            self.indoor,
        )

    def draw(self, rng: np.random.Generator, count: int) -> Channels:
        """A batch of channels, each with its users placed anew."""
        return self.fade(rng, self.place(rng, count))

    def scales(self) -> tuple[Floats, Floats, Floats]:
        """Typical amplitudes of the incident, onward and direct links, for scaling observations."""
        place = np.array([SURFACE_M[0] - 5, 0, USER_HEIGHT_M])
        onward, direct = self._surface_amplitude(place), self._direct_amplitude(place)
        return self._incident_amplitude, onward, direct

    def mean_gain(self, places: Floats, incident: Complexes, coefficients: Complexes) -> Floats:
        """The SNR with all of the power, averaged over fading, at places on one side."""
        leaving = coefficients[:, None] * incident
        beam = np.zeros(len(places))
        if leaving.any():
            beam = np.sum(abs(self._sight(places) @ leaving.astype(np.complex64)) ** 2, axis=-1)
        through = SIGHT * beam + (1 - SIGHT) * np.sum(abs(leaving) ** 2)
        direct = self.settings.antennas * self._direct_amplitude(places)[..., 0] ** 2
        return self._surface_amplitude(places)[..., 0] ** 2 * through + direct

    def _grid(self, count: int, columns: int) -> Floats:
        """Points half a wavelength apart in the y–z plane, row by row, centred on the origin."""
        row, column = np.divmod(np.arange(count), columns)
        points = np.stack([0 * row, column, row], axis=-1) * self.wavelength_m / 2
        return points - points.mean(axis=0)

    def _sight(self, places: Floats) -> Complexes:
        """Each element's phase from each place, by exact distance: users are in the near field."""
        here, there = places - SURFACE_M, self._elements_m - SURFACE_M
        squared = here @ (-2 * there.T) + np.vecdot(here, here)[..., None] + np.vecdot(there, there)
        turns = np.sqrt(squared) / self.wavelength_m
        # Only single precision has a vectorised sine.
        angle = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
        return np.cos(angle) - 1j * np.sin(angle)

    def _surface_amplitude(self, places: Floats) -> Floats:
        distance_m = np.linalg.norm(places - SURFACE_M, axis=-1, keepdims=True)
        return np.sqrt(np.pi * self._gain_at_1m * distance_m**-2.2)

    def _direct_amplitude(self, places: Floats) -> Floats:
        distance_m = np.linalg.norm(places - BASE_M, axis=-1, keepdims=True)
        wall_db = np.inf if self.settings.wall_loss_db is None else self.settings.wall_loss_db
        loss_db = BLOCKAGE_DB + np.where(places[..., :1] > SURFACE_M[0], wall_db, 0)
        gain = self._gain_at_1m * distance_m**-3.5 * 10 ** (-loss_db / 10)
        return budget_amplitude(self.settings) * np.sqrt(gain)
