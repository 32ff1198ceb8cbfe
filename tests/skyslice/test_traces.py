import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyslice.errors import InputError
from skyslice.traces import read_trace

HEADER = "t_s,capacity_mbps,owd_ms\n"
CLEAN = HEADER + "0,12,20\n0.01,0,21.5\n0.02,6.5,19\n"


def read(folder, text, encoding="utf-8"):
    (path := folder / "link.trace").write_bytes(text.encode(encoding))
    return read_trace(path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "Measured on the roof\n\n" + CLEAN.replace(",", ";").replace(".", ","),
        "# a comment\n" + CLEAN.replace(",", ", ").upper() + "\n,,\n",
        'owd_ms,note,t_s,capacity_mbps\n20,"a, b",7,12\n21.5,,7.01,0\n19,,7.02,"6.5"',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    trace = read(tmp_path, text)
    assert trace.bin_s == pytest.approx(0.01)
    assert trace.rate_bps.tolist() == [12e6, 0, 6.5e6]
    assert trace.delay_s == pytest.approx([0.02, 0.0215, 0.019])


def test_mahimahi_one_line_is_12_mbps(tmp_path):
    trace = read(tmp_path, "1\n")
    assert (trace.bin_s, trace.rate_bps.tolist(), trace.delay_s) == (0.001, [12e6], None)


def test_mahimahi_time_zero_is_the_end_of_the_cycle_before(tmp_path):
    assert read(tmp_path, "0\n1\n1\n4\n").rate_bps.tolist() == [24e6, 0, 0, 24e6]


@given(st.lists(st.integers(0, 300), min_size=1).filter(any).map(sorted))
def test_mahimahi_keeps_every_packet(tmp_path_factory, times):
    trace = read(tmp_path_factory.mktemp("trace"), "\n".join(map(str, times)))
    assert len(trace.rate_bps) == times[-1]
    assert trace.rate_bps.sum() * trace.bin_s == pytest.approx(len(times) * 12_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "empty"),
        ("time,rate\n0,1\n", "no column capacity_mbps"),
        (HEADER + "0,1,2\n", "a second row"),
        (HEADER + "0,1,2\n1,1\n", "line 3: owd_ms is empty"),
        (HEADER + "0,1,2\n1,1,5,2\n", "line 3: 4 cells"),
        (HEADER + "0,1,2\n\n1,nan,2\n", "line 4: capacity_mbps is 'nan'"),
        (HEADER + "0,1,2\n1,1,-2\n", "line 3: owd_ms"),
        (HEADER + '0,1,"2\n1,1,2\n2,1,2\n', "quot"),
        (HEADER + "0,1,2\n1,1,2\n2,1,2\n5,1,2\n", "line 5: t_s goes from 2 to 5"),
        (HEADER + "1,1,2\n0,1,2\n", "equal steps"),
        (HEADER + "0,0,2\n1,0,2\n", "zero throughout"),
        ("3\n2\n", "line 2: time goes back"),
        ("3\n4.5\n", "line 2: '4.5' is not a whole"),
        ("0\n", "above 0"),
        ("1700000000000\n", "at most"),
    ],
)
def test_bad_traces_name_the_place_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"link.trace: .*{message}"):
        read(tmp_path, text)


def test_unreadable_files(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_trace(tmp_path / "absent.csv")


def test_a_trace_in_other_units_and_without_delay(tmp_path):
    trace = read(tmp_path, "time (ms),capacity_kbps\n0,500\n10,700\n", "utf-16")
    assert (trace.bin_s, trace.delay_s) == (0.01, None)
    assert trace.rate_bps == pytest.approx([5e5, 7e5])
    with pytest.raises(InputError, match="'delay' may be meant as owd_ms"):
        read(tmp_path, "t_s,mbps,delay\n0,1,2\n1,1,2\n")


def test_measured_starlink_trace(reference_data):
    path = reference_data / "traces" / "starlink_leocc.csv"
    trace, table = read_trace(path), np.loadtxt(path, delimiter=",", skiprows=1)
    assert trace.bin_s == pytest.approx(0.01)
    np.testing.assert_allclose(trace.rate_bps, table[:, 1] * 1e6)
    np.testing.assert_allclose(trace.delay_s, table[:, 2] / 1e3)
