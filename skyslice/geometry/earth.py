"""The Earth's shape and spin. Positions are Earth-fixed, in kilometres."""

from datetime import datetime

import numpy as np

from skyslice.arrays import Floats, Ints

MEAN_RADIUS_KM = 6371.0
EQUATORIAL_RADIUS_KM = 6378.137
FLATTENING = 1 / 298.257223563
MU_KM3_S2 = 398_600.4418
LIGHT_KM_S = 299_792.458
FIBRE_KM_S = LIGHT_KM_S * 2 / 3
ATMOSPHERE_KM = 80.0
_J2000_UNIX_S = 946_728_000


def vertical(lat_deg: Floats, lon_deg: Floats) -> Floats:
    """The unit vector that points straight up at each place."""
    lat, lon = np.radians(lat_deg), np.radians(lon_deg)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def surface_position(lat_deg: Floats, lon_deg: Floats, elevation_m: Floats) -> Floats:
    """Positions of geodetic coordinates on the WGS 84 ellipsoid."""
    up = vertical(lat_deg, lon_deg)
    eccentricity2 = FLATTENING * (2 - FLATTENING)
    normal_km = EQUATORIAL_RADIUS_KM / np.sqrt(1 - eccentricity2 * up[..., 2:] ** 2)
    return up * (normal_km * np.array([1, 1, 1 - eccentricity2]) + elevation_m[..., None] / 1000)


def to_earth_fixed(inertial: Floats, start: datetime, seconds: Floats) -> Floats:
    """Turn TEME positions (times, n, 3) by Greenwich mean sidereal time, taking UT1 as UTC."""
    days = (start.timestamp() - _J2000_UNIX_S + seconds) / 86_400
    degrees = 280.46061837 + 360.98564736629 * days + 0.000387933 * (days / 36_525) ** 2
    angle = np.radians(degrees % 360)[:, None]
    cos, sin = np.cos(angle), np.sin(angle)
    x, y, z = inertial[..., 0], inertial[..., 1], inertial[..., 2]
    return np.stack([cos * x + sin * y, cos * y - sin * x, z], axis=-1)


def latitude_deg(position: Floats) -> Floats:
    """Geocentric latitude."""
    return np.degrees(np.arcsin(position[..., 2] / np.linalg.norm(position, axis=-1)))


def clearance_km(a: Floats, b: Floats) -> Floats:
    """The least height of the straight line from `a` to `b` above the mean Earth."""
    span = b - a
    along = -np.sum(a * span, axis=-1) / np.maximum(np.sum(span * span, axis=-1), 1e-12)
    lowest = a + np.clip(along, 0, 1)[..., None] * span
    return np.linalg.norm(lowest, axis=-1) - MEAN_RADIUS_KM


def light_time_s(positions: Floats, a: Ints, b: Ints) -> Floats:
    """One-way delay between nodes `a` and nodes `b`."""
    return np.linalg.norm(positions[a] - positions[b], axis=-1) / LIGHT_KM_S


def great_circle_km(a: Floats, b: Floats) -> Floats:
    """The distance over the ground between positions on it."""
    half_chord = np.linalg.norm(a - b, axis=-1) / 2 / MEAN_RADIUS_KM
    return 2 * MEAN_RADIUS_KM * np.arcsin(np.minimum(half_chord, 1))


def elevation_deg(sites: Floats, satellites: Floats) -> Floats:
    """Above the horizon of a spherical Earth."""
    toward = satellites - sites
    lengths = np.linalg.norm(toward, axis=-1) * np.linalg.norm(sites, axis=-1)
    return np.degrees(np.arcsin(np.sum(toward * sites, axis=-1) / lengths))
