import pytest

from skyslice.errors import InputError
from skyslice.geometry.build import build_ground
from skyslice.scenario.sky import GroundSettings


def stations(given, **keys):
    return build_ground(GroundSettings(stations=given, **keys)).stations


def test_cities_by_name_and_region():
    expected = {
        "London": (51.5, -0.1),
        "London, CA": (43.0, -81.2),
        "london, United Kingdom": (51.5, -0.1),
        "Portland, Maine": (43.7, -70.3),
        "Paris, TX, US": (33.7, -95.6),
        "sao paulo": (-23.5, -46.6),
        "New York": (40.7, -74.0),
        "München": (48.1, 11.6),
        "Tokyo": (35.7, 139.7),
    }
    *found, pole = stations([*expected, {"name": "Pole", "lat": -90, "lon": 0}])
    assert {each.name: (round(each.lat, 1), round(each.lon, 1)) for each in found} == expected
    assert pole.lat == -90
    notes = {each.name: each.note for each in found if each.note}
    assert set(notes) == {"London", "New York", "München"}
    assert "taken as London, GB" in notes["London"]
    assert "write 'London, CA'" in notes["London"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["Nairobbi"], "did you mean 'Nairobi'"),
        (["Oslo\n"], "did you mean 'Oslo, NO'"),
        (["London, FR"], "no city 'London, FR'"),
        ([{"name": "A", "lat": 0, "lon": 0}] * 2, "2 are named 'A'"),
    ],
)
def test_bad_lists(given, message):
    with pytest.raises(InputError, match=message):
        stations(given)


@pytest.mark.parametrize(
    "text",
    [
        "name,lat,lon\nSão Paulo,-23.55,-46.64\n",
        "\ufeffOur sites\r\n\r\nID;City;Longitude (°);LATITUDE\r\n1;São Paulo;-46,64;-23,55\r\n;;;",
        "site\tlat_deg\tlng\nSão\xa0Paulo\t23.55° S\t46.64 W\n",
        "name,lat,lon\nSão Paulo,23°33′S,W 46° 38' 24\"\n",
        "name;lat;lon\nSão Paulo;-23 33 00;46°38,4'W\n",
        "#Site\tName\tLongitude\tLatitude\nALT\tSão Paulo\t-46.64\t-23.55\n",
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Folder><Placemark><name>São Paulo</name>'
        "<Point><coordinates>-46.64,-23.55,0</coordinates></Point></Placemark></Folder></kml>",
        '{"updated": 1, "stations": [{"Name": "São Paulo", "Latitude": -23.55, "lng": "-46.64"}]}',
        '{"type": "FeatureCollection", "features": [{"properties": {"name": "São Paulo"},'
        '"geometry": {"type": "Point", "coordinates": [-46.64, -23.55]}}]}',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "sites").write_bytes(text.encode())
    (found,) = stations(tmp_path / "sites")
    assert (found.name, round(found.lat, 9), round(found.lon, 9)) == ("São Paulo", -23.55, -46.64)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,139.7,35.7", "line 2: lat is 139.7"),
        ("A,35 E,139 N", "line 2: lat is '35 E'"),
        ("A,10°61′,2", "line 2: lat is '10°61′'"),
        ("\x1b[32mA,1,2", "line 2: name .* control characters"),
        ("A,1,", "line 2: lon is empty"),
        ("A,1,2\n" * 1001, "limit of 1,000"),
    ],
)
def test_bad_files(tmp_path, rows, message):
    (tmp_path / "sites.csv").write_text(f"name,lat,lon\n{rows}")
    with pytest.raises(InputError, match=message):
        stations(tmp_path / "sites.csv")


def test_namesakes_are_told_apart_and_any_site_can_be_left_out(tmp_path):
    (path := tmp_path / "sites.csv").write_text(
        "name,lat,lon,altitude_km\nA,1,2,0.5\nB,0,0,0\nA,3,4,0\nB,0,0,0\n"
    )
    found = build_ground(GroundSettings(stations=path))
    expected = [("A (1)", 1, 500), ("B", 0, 0), ("A (2)", 3, 0)]
    assert [(each.name, each.lat, each.elevation_m) for each in found.stations] == expected
    assert "1 rows only repeat" in found.notes[0] and "A (1) to (2)" in found.notes[1]
    assert [each.name for each in stations(path, leave_out=["A (1)"])] == ["B", "A (2)"]
    with pytest.raises(InputError, match="leave_out: no site 'C'"):
        stations(path, leave_out=["C"])


def test_published_files(reference_data):
    assert len(stations(reference_data / "ground/starlink_gateways.json")) == 357
    tokyo = stations(reference_data / "ground/cities_top100.csv")[0]
    assert (tokyo.name, tokyo.lat, tokyo.lon) == ("Tokyo", 35.6895, 139.69171)
