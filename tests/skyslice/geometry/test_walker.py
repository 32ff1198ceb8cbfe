import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyslice.geometry.earth import clearance_km, latitude_deg
from skyslice.geometry.walker import walker_constellation
from skyslice.scenario.sky import Walker

ORBIT_S = np.arange(0, 7000, 10.0)


def walker(planes, slots, phasing=0, tilt=53, km=550, pattern="delta"):
    counts = {"satellites": planes * slots, "planes": planes, "phasing": phasing}
    return walker_constellation(
        Walker(inclination_deg=tilt, altitude_km=km, pattern=pattern, **counts)
    )


def test_an_orbit_has_its_height_tilt_and_period():
    positions = walker(1, 1).positions(ORBIT_S)[:, 0]
    np.testing.assert_allclose(np.linalg.norm(positions, axis=1), 6921)
    latitude = latitude_deg(positions)
    assert latitude.max() == pytest.approx(53, abs=0.01)
    (rising,) = np.flatnonzero((latitude[:-1] < 0) & (latitude[1:] >= 0))
    assert ORBIT_S[rising] == pytest.approx(95.5 * 60, abs=10)


def test_the_default_shell_has_its_known_reach():
    shell = walker(8, 6, 1, 50, 1400)
    a, b = np.moveaxis(shell.positions(ORBIT_S)[:, shell.links], 2, 0)
    assert np.linalg.norm(a - b, axis=-1).max() == pytest.approx(7771, abs=1)
    assert clearance_km(a, b).min() == pytest.approx(359, abs=1)


@given(st.integers(3, 20), st.integers(3, 20), st.integers(0, 100))
def test_a_delta_is_a_grid_with_no_seam(planes, slots, phasing):
    shell = walker(planes, slots, phasing % planes)
    assert (np.bincount(shell.links.ravel()) == 4).all()
    crossing = shell.links[np.diff(shell.planes[shell.links])[:, 0] != 0]
    ends = shell.positions(ORBIT_S[::2])[:, crossing]
    longest = np.linalg.norm(ends[:, :, 0] - ends[:, :, 1], axis=-1).max(axis=0)
    np.testing.assert_allclose(longest, longest[0], rtol=1e-3)


def test_a_star_has_a_seam_and_no_links_across_the_poles():
    shell = walker(6, 11, 3, 86.4, 780, "star")
    apart = np.diff(shell.planes[shell.links])[:, 0]
    assert np.bincount(apart).tolist() == [66, 55]
    positions = shell.positions(ORBIT_S)
    highest = np.abs(latitude_deg(positions))[:, shell.links].max(axis=-1)
    assert ((shell.link_margin(positions) > 0) == ((apart == 0) | (highest < 70))).all()


@pytest.mark.parametrize(
    ("planes", "slots", "links", "working"),
    [(1, 1, 0, 0), (1, 2, 1, 0), (2, 2, 4, None), (1, 8, 8, 0), (1, 12, 12, 12), (12, 1, 12, 12)],
)
def test_tiny_shells(planes, slots, links, working):
    shell = walker(planes, slots)
    assert len(shell.links) == links
    positions = shell.positions(ORBIT_S)
    works = shell.link_margin(positions) > 0
    lengths = np.linalg.norm(np.diff(positions[:, shell.links], axis=2)[:, :, 0], axis=-1)
    # At 550 km, a line of 5,014 km grazes the atmosphere.
    assert (lengths[works] < 5014).all()
    assert (lengths[~works] > 5013).all()
    assert working is None or (works.sum(axis=1) == working).all()
