from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skyfield.api import load, wgs84

from skyslice.errors import InputError
from skyslice.geometry.earth import surface_position
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.scenario import load_scenario, parse_scenario


@given(st.floats(-90, 90), st.floats(-180, 360), st.floats(-500, 9000))
def test_station_positions_match_skyfield(lat, lon, elevation_m):
    ours = surface_position(*np.array([[lat], [lon], [elevation_m]]))[0]
    np.testing.assert_allclose(ours, wgs84.latlon(lat, lon, elevation_m).itrs_xyz.km, atol=1e-6)


@pytest.mark.parametrize("reach", [{"min_elevation_deg": 8.2}, {"max_range_km": 2000}])
def test_elevations_and_ranges_match_skyfield(reference_data, reach):
    path = reference_data / "elements/iridium_next_2025.tle"
    site = {"name": "Quito", "lat": -0.2, "lon": -78.5, "elevation_m": 2850}
    sites = [site, {"name": "Svalbard", "lat": 78.2, "lon": 15.4, "elevation_m": 0}]
    table = {"constellation": {"elements": path}, "ground": {"stations": sites} | reach}
    sky = Network(parse_scenario(table | {"time_scale": 10})).sky
    wall_s = np.array([0, 45.0, 900])
    margin = sky.ground_margin(sky.orbits(wall_s))
    moments = [sky.constellation.start + timedelta(seconds=10 * s) for s in wall_s]
    times = load.timescale(delta_t=69.184).from_datetimes(moments)
    theirs = {each.name: each for each in load.tle_file(str(path))}
    assert (margin > 0).any()
    for station, each in enumerate(sites):
        place = wgs84.latlon(each["lat"], each["lon"], each["elevation_m"])
        for satellite, name in enumerate(sky.constellation.names):
            elevation, _, distance = (theirs[name] - place).at(times).altaz()
            expected = np.sin(elevation.radians) - np.sin(np.radians(8.2))
            if "max_range_km" in reach:
                expected = np.minimum(np.sin(elevation.radians), 1 - distance.km / 2000)
            np.testing.assert_allclose(margin[:, station, satellite], expected, atol=1e-5)


def test_a_station_cannot_take_a_satellites_name():
    with pytest.raises(InputError, match="'sat-0-1' is a satellite's name"):
        Network(load_scenario("default", ["ground.stations.0.name=sat-0-1"]))


@pytest.mark.parametrize(
    ("name", "satellites"),
    [("starlink", 1584), ("kuiper", 1156), ("oneweb", 588), ("iridium", 66), ("telesat", 351)],
)
def test_built_in_scenarios_join_their_stations_and_hand_over(name, satellites):
    network = Network(load_scenario(name))
    assert network.satellites == satellites
    assert not network.sky.notes
    for t_s in range(0, 90, 10):
        trees = shortest_trees(network.graph(t_s), network.station_nodes)
        assert np.isfinite(trees.delay_s[:, network.station_nodes]).all()
    assert network.plan.handovers(0, 90)
