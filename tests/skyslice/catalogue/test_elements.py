import json
from datetime import timedelta

import numpy as np
import pytest
from sgp4.api import Satrec
from sgp4.exporter import export_omm
from sgp4.io import fix_checksum
from skyfield.api import EarthSatellite, load
from skyfield.framelib import itrs

from skyslice.catalogue.elements import read_elements
from skyslice.errors import InputError
from skyslice.geometry.build import build_constellation
from skyslice.scenario.files import DescribedFile
from skyslice.scenario.sky import MAX_SATELLITES, ConstellationSettings

ONE = fix_checksum("1 12345U 24001A   25060.25000000  .00001000  00000+0  12345-3 0  999")
TWO = fix_checksum("2 12345  53.0500 120.2500 0012000  80.0000 200.5000 15.05000000 1234")
OMM = export_omm(Satrec.twoline2rv(ONE, TWO), "DEMO")
FIELDS = "".join(f"<{key}>{value}</{key}>" for key, value in OMM.items())
FORMS = {
    "three lines": f"DEMO   \n{ONE}\n{TWO}\n",
    "Space-Track's three lines": f"0 DEMO\n{ONE}\n{TWO}",
    "from Windows": f"\ufeffDEMO\r\n\r\n{ONE} \r\n{TWO}\r\n\r\n",
    "no checksums": f"# a comment\nDEMO\n{ONE[:68]}\n{TWO[:68]}\n",
    "JSON": json.dumps([OMM]),
    "Space-Track's JSON": json.dumps([{k: str(v) for k, v in OMM.items()} | {"TLE_LINE1": ONE}]),
    "CSV": ",".join(OMM) + "\n" + ",".join(map(str, OMM.values())),
    "CSV with semicolons": ";".join(OMM).lower()
    + "\n"
    + ";".join(str(v).replace(".", ",") for v in OMM.values()),
    "more decimals": f"DEMO\n{ONE}\n{fix_checksum(TWO.replace(' 53.0500', '53.05000'))}\n",
    "KVN": "COMMENT made up\n"
    + "".join(f"{key} = {value}\n" for key, value in OMM.items()).replace("53.05", "53.05 [deg] "),
    "a named month": json.dumps([OMM | {"EPOCH": "1 Mar 2025 06:00:00"}]),
    "day of the year": json.dumps([OMM | {"EPOCH": "2025-060T06:00:00.000"}]),
    "XML": f'<?xml version="1.0"?><ndm xmlns="urn:ccsds"><segment>{FIELDS}</segment></ndm>',
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "gp.php").write_bytes(text.encode())
        return tmp_path / "gp.php"

    return save


@pytest.mark.parametrize("form", FORMS)
def test_every_format_flies_where_skyfield_says(saved, form):
    found = build_constellation(ConstellationSettings(elements=saved(FORMS[form])), None)
    assert found.names == ("DEMO",)
    assert found.start.isoformat() == "2025-03-01T06:00:00+00:00"
    seconds = np.array([0, 1234.5, 86_400])
    # This ΔT makes UT1 equal UTC.
    scale = load.timescale(delta_t=69.184)
    times = scale.from_datetimes([found.start + timedelta(seconds=s) for s in seconds])
    expected = EarthSatellite(ONE, TWO).at(times).frame_xyz(itrs).km.T
    np.testing.assert_allclose(found.positions(seconds)[:, 0], expected, atol=0.002, rtol=0)


def test_two_lines_alpha_5_and_nine_digit_numbers(saved):
    lines = [fix_checksum(line.replace("12345", "E8493", 1)) for line in (ONE, TWO)]
    records, _ = read_elements(saved("\n".join([*lines, ONE, TWO])))
    assert [each.name for each in records] == ["sat-148493", "sat-12345"]
    records, _ = read_elements(saved(json.dumps([OMM | {"NORAD_CAT_ID": 799_500_001}])))
    assert records[0].number == 799_500_001


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no orbital elements"),
        ("No GP data found", "No GP data found"),
        ("<html><body>403</body></html>", "web page"),
        ("<ndm><omm>", "as XML"),
        (f"DEMO\n{ONE}\n", "line 3: expected line 2"),
        (f"DEMO\n{TWO}\n{ONE}", "line 2: expected line 1"),
        (f"{ONE}\n{TWO[:40]}", "line 2: expected line 2"),
        (f"{ONE}\n{TWO}\nCUT SHORT\n1 123", "line 4: expected line 1"),
        (f"{ONE}\n{TWO}\nCUT SHORT\n", "line 3: .*no elements"),
        (f"{ONE}\n{TWO.replace('53.05', '54.05')}", "line 2: the checksum"),
        (f"{ONE}\n{fix_checksum(TWO.replace('12345', '12346'))}", "another satellite"),
        (json.dumps([OMM | {"EPOCH": "3/1/2025 6:00"}]), "record 1: EPOCH"),
        (json.dumps([OMM, OMM | {"MEAN_MOTION": None}]), "record 2: MEAN_MOTION is empty"),
        (json.dumps([OMM | {"MEAN_ELEMENT_THEORY": "DSST"}]), "only SGP4"),
        (f"{fix_checksum(ONE[:62] + '4' + ONE[63:])}\n{TWO}", "line 1: these are SGP4-XP"),
        (json.dumps([OMM | {"EPHEMERIS_TYPE": 4}]), "SGP4-XP"),
        (json.dumps([OMM | {"TIME_SYSTEM": "TAI"}]), "TIME_SYSTEM is TAI; only UTC"),
        (json.dumps([OMM | {"REF_FRAME": "GCRF"}]), "REF_FRAME is GCRF; only TEME"),
        (json.dumps([OMM | {"EPOCH": "2025-366T06:00:00"}]), "EPOCH"),
    ],
)
def test_a_damaged_file_names_the_place(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_elements(saved(text))


def test_a_damaged_record_can_be_left_out(saved):
    path = saved(f"A\n{ONE}\n{TWO}\nB\n{ONE}\nC\n{ONE}\n{TWO}\n")
    records, (note,) = read_elements(DescribedFile(path=path, bad_rows="skip"))
    assert ([each.name for each in records], "line 6: expected line 2" in note) == (
        ["A", "C"],
        True,
    )


def test_too_many_records_are_refused(saved):
    with pytest.raises(InputError, match="limit of 50,000"):
        read_elements(saved(f"{ONE}\n{TWO}\n" * (MAX_SATELLITES + 1)))
