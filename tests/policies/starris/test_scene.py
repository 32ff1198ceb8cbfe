import numpy as np
import pytest

from policies.starris import REGISTRY, Rules
from policies.starris.coverage import DEPTH_M, PIXEL_M, snr_map
from policies.starris.scene import Scene, estimate
from skyslice.scenario.cells import SurfaceSettings

PLACES = np.array([[45, 2, 1.5], [56, -3, 1.5]])


def faded(**settings):
    scene = Scene(SurfaceSettings(indoors=1, outdoors=1, elements=10, **settings))
    return scene, scene.fade(np.random.default_rng(0), np.tile(PLACES, (16_000, 1, 1)))


def power_db(link):
    return 10 * np.log10(np.mean(abs(link) ** 2))


def test_link_powers_follow_the_link_budget():
    # Free-space loss over one metre at 3.5 GHz is 43.33 dB, and power over noise is 127 dB.
    channels = faded(wall_loss_db=13)[1]
    assert power_db(channels.incident) == pytest.approx(127 - 43.33 + 4.97 - 37.47, abs=0.1)
    assert power_db(channels.onward[:, 0]) == pytest.approx(-43.33 + 4.97 - 16.44, abs=0.1)
    assert power_db(channels.direct[:, 0]) == pytest.approx(127 - 43.33 - 58.14 - 20, abs=0.1)
    assert power_db(channels.direct[:, 1]) == pytest.approx(127 - 43.33 - 61.38 - 33, abs=0.1)


def test_surface_links_are_rician_and_no_direct_link_goes_indoors():
    channels = faded()[1]
    for link in (channels.incident, channels.onward[:, 1]):
        steady = link.mean(axis=0)
        assert power_db(steady) - power_db(link - steady) == pytest.approx(3, abs=0.1)
    assert not channels.direct[:, 1].any()


def test_an_estimate_misses_the_stated_share_and_is_orthogonal_to_its_error():
    channels = faded()[1]
    known = estimate(channels, 0.1, np.random.default_rng(1)).onward
    error = channels.onward - known
    assert power_db(error) - power_db(channels.onward) == pytest.approx(-10, abs=0.1)
    assert abs(np.vdot(known, error)) < 0.01 * np.vdot(known, known).real


def test_the_coverage_map_shows_the_mean_of_the_faded_channels():
    scene, batch = faded()
    answer = REGISTRY.create("optimiser").configure(batch[0], Rules())
    batch.incident[:] = batch.incident[0]
    measured_db = 10 * np.log10(batch.gains(answer.transmit, answer.reflect).mean(axis=0) / 2)
    columns, rows = ((PLACES[:, :2] - (50 - DEPTH_M, -DEPTH_M / 2)) / PIXEL_M).astype(int).T
    assert snr_map(scene, batch[0], answer)[rows, columns] == pytest.approx(measured_db, abs=0.3)
