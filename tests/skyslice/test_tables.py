import csv
import gzip
import io
import lzma
import tracemalloc
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyslice.errors import InputError
from skyslice.files.headers import Column
from skyslice.files.reading import read_table
from skyslice.files.writing import write_csv
from skyslice.scenario.files import DescribedFile

COLUMNS = {
    "name": Column("label"),
    "rate_mbps": Column("rate", "Mbit/s", "*"),
    "bytes": Column("size", "bytes", is_optional=True, hints="size"),
    "note": Column(is_optional=True),
}
FRAME = pd.DataFrame({"name": ["São Paulo", "NA"], "rate_kbps": [1.234, 2000]})


@pytest.fixture
def read(tmp_path):
    def read(text, max_rows=1000, max_bytes=10**8, **description):
        (path := tmp_path / "table.csv").write_bytes(text.encode() if text == str(text) else text)
        return read_table(DescribedFile(path=path, **description), COLUMNS, max_rows, max_bytes)

    return read


def rates(table):
    return table.read(lambda table: table.numbers("rate_mbps", low=0)).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "name,rate_mbps\na,1.5\nb,1200",
        "\ufeffName, Rate (Mbps)\r\n a , 1.5\r\n\r\nb,1.2e3,,\r\n,,\r\n",
        "sep=;\nRates, by name\n\nrate;extra;LABEL\n1,5;x;a\n1.200,0;y;b\n",
        'name,rate\n# a comment\n"a","1.5"\nname,rate\nb,"1,200.0"\n',
        "name\trate\ra\t1,5\rb\t1 200\r",
        "# name   rate\n  a   1.5\n  b   1200\n",
        "name,rate\n,kbit/s\na,1500\nb,1.2e6\n",
        "```\nname,rate\na,１．５\nb,1200\nTotal,1201.5\n```\n",
        "name,rate\na,1.5 Mbit/s\nb,1.2 Gbps\n",
        'name,rate\n# a "comment, with, commas\na,1.5\nb,1200\n',
        "name,rate_mbps,rate_gbps\na,1.5,\nb,,1.2\n",
        '[{"name": "a", "rate": 1.5}, {"Rate": "1200", "label": "b"}]',
    ],
)
def test_forms_of_one_table(read, text):
    table = read(text)
    assert table.texts("name").tolist() == ["a", "b"]
    assert table.numbers("rate_mbps").tolist() == [1.5, 1200]
    assert "note" not in table
    assert table.numbers("note", 7).tolist() == [7, 7]


@pytest.mark.parametrize("text", ["name,rate\na,1.234", "name;rate\na;1,234", "name;rate\na;1.234"])
def test_three_decimals_are_decimals(read, text):
    assert read(text).numbers("rate_mbps").tolist() == [1.234]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("name,rate\n", "no rows"),
        ("title\nname,speed\na,1", "no column rate_mbps.*columns = "),
        ("name,rate,Rate\na,1,2", "2 columns"),
        ("name,rate\n\na,1,5", "line 3: 3 cells under 2 columns"),
        ('rate,name\n1,"a\n2,b\n', "unclosed quote"),
        ('name,rate\na,"1,234"', "line 2: .* ambiguous"),
        ("name;rate\na;1,5\nb;2.5\nc;1.234", "line 4: .* ambiguous"),
        ("name,rate\na,nan", "line 2: .* plain number"),
        ("name,rate\na,-1", "line 2: .* from 0"),
        ("name,rate\na", "line 2: rate_mbps is empty"),
        (b"\x89PNG\r\n\0\0", "is not text"),
        (gzip.compress(b"name,rate\na,1", mtime=0)[:-9], "cannot be read"),
        ("name,rate,size_furlongs\na,1,2", "'size_furlongs' may be meant as bytes"),
        ("name,rate,payload (kB)\na,1,2", "may be meant as bytes"),
        ("name,rate (mb/s)\na,1", "no column rate_mbps"),
        ("a,1\nb,2", "header = "),
        ('[{"name": "a", "rate": 1}, {"name": "b"}]', "record 2: rate_mbps is empty"),
        ('[{"name": "a",', "as JSON"),
    ],
)
def test_messages_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        rates(read(text))


def test_limits_and_whole_numbers(read):
    text = "name,rate\na,1\nb,2.5\n"
    with pytest.raises(InputError, match="limit of 1 rows"):
        read(text, max_rows=1)
    with pytest.raises(InputError, match="larger than"):
        read(text, max_bytes=10)
    with pytest.raises(InputError, match=r"line 3: .* whole"):
        read(text).integers("rate_mbps", 0, 9)


def zipped(data, name="table.csv"):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return stream.getvalue()


def workbook(**sheets):
    with pd.ExcelWriter(stream := io.BytesIO(), engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2)
    return stream.getvalue()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("cp1252"),
        lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: lzma.compress(text.encode()),
        zipped,
        lambda _: FRAME.to_parquet(),
        lambda _: FRAME.set_index("name").to_parquet(),
        lambda _: workbook(about=pd.DataFrame({"Made by": ["us"]}), data=FRAME),
    ],
)
def test_whatever_it_is_saved_as(read, save):
    table = read(save(FRAME.to_csv(index=False)))
    assert table.texts("name").tolist() == ["São Paulo", "NA"]
    assert rates(table) == pytest.approx([0.001234, 2])


def test_two_sheets_that_both_fit_need_a_choice(read):
    data = workbook(old=FRAME, new=FRAME[1:])
    with pytest.raises(InputError, match="choose a sheet: old, new"):
        read(data)
    assert rates(read(data, sheet="new")) == [2]


@pytest.mark.parametrize(
    ("name", "mbps"),
    [
        *(("rate_kbps", 1e-3), ("MBps", 8), ("Mbps", 1), ("RATE_MBPS", 1), ("Rate (MB/s)", 8)),
        *(("rate [Gb/s]", 1e3), ("rateKbps", 1e-3), ("rate_bytes_per_s", 8e-6)),
        *(("rate in KiB/s", 8 * 1024e-6), ("bps", 1e-6)),
    ],
)
def test_a_unit_is_read_from_the_name(read, name, mbps):
    assert rates(read(f"name,{name}\na,1")) == pytest.approx([mbps])


@pytest.mark.parametrize(
    ("rows", "sizes"),
    [
        ("a;1;50.000\nb;1;2.000.000", [50_000, 2_000_000]),
        ("a;1,5;50.000", [50_000]),
        ("a;1;1.234", [1234]),
        ("a;1;50,000\nb;1;1,234,567", [50_000, 1_234_567]),
    ],
)
def test_thousands_follow_the_evidence(read, rows, sizes):
    assert read(f"name;rate;size\n{rows}").numbers("bytes").tolist() == sizes


@given(
    st.lists(st.integers(0, 10**11), min_size=1, max_size=5),
    st.sampled_from([".,", ",.", " ,", "'."]),
)
def test_numbers_in_any_locale_are_read_right(tmp_path_factory, hundredths, marks):
    cells = [f"{each / 100:,.2f}".translate(str.maketrans(",.", marks)) for each in hundredths]
    (path := tmp_path_factory.mktemp("locale") / "t.csv").write_text(
        "name;rate\n" + "".join(f"a;{cell}\n" for cell in cells)
    )
    assert rates(read_table(path, COLUMNS)) == [each / 100 for each in hundredths]


def test_the_scenario_describes_a_file(read):
    text = "1;Łódź;1.500;on;9\n2;b;2;off;9\n3;c;3;ON;9\n".encode("cp1250")
    table = read(
        text,
        header=["n", "who", "v", "state", "size_furlongs"],
        columns={"name": "who", "rate_kbps": "v"},
        ignore=["size_furlongs"],
        where={"state": "on"},
        decimal=",",
        encoding="cp1250",
    )
    assert (table.texts("name").tolist(), rates(table)) == (["Łódź", "c"], [1.5, 0.003])
    assert table.notes == ["table.csv: these columns are ignored: 'n'."]
    with pytest.raises(InputError, match="no row has state = 'onn'; did you mean 'on'"):
        read("name,rate,state\na,1,on", where={"state": "onn"})


def test_all_bad_rows_are_listed_and_can_be_left_out(read):
    text = 'name,rate\n"two\nlines",1\nb,x\nc,-1\nd,1,2\ne,\nf,5\n'
    with pytest.raises(InputError, match=r"(?s)line 4: .*line 5: .*line 6: .*line 7: .*4 of 6"):
        rates(read(text))
    assert rates(table := read(text, bad_rows="skip")) == [1, 5]
    assert "4 of 6 rows are left out" in table.notes[0] and "line 7" in table.notes[0]
    with pytest.raises(InputError, match="line 2"):
        rates(read("name,rate\na,x", bad_rows="skip"))


@pytest.mark.parametrize("pack", [gzip.compress, zipped])
def test_a_packed_file_is_held_to_its_unpacked_size(read, pack):
    with pytest.raises(InputError, match="limit of 1 MB, unpacked"):
        read(pack(b"name,rate\n" + b"a,1\n" * 300_000), max_bytes=10**6)


def test_parquet_is_held_to_its_unpacked_size(read):
    packed = pd.DataFrame({"name": ["a" * 101_000_000], "rate": [1]}).to_parquet()
    assert len(packed) < 10**7
    with pytest.raises(InputError, match="limit of 100 MB, unpacked"):
        read(packed)


def test_too_many_rows_are_refused_before_they_are_parsed(read):
    text = b"name,rate\n" + b"a,1\n" * 2_100_000
    tracemalloc.start()
    with pytest.raises(InputError, match="limit of 2,000,000 rows"):
        read(text, max_bytes=len(text))
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert most < 8 * len(text)


@given(st.text(alphabet='=+-@\t\r\n ",a1'), st.floats(allow_nan=False))
def test_written_text_is_never_a_formula_and_numbers_stay_numbers(text, number):
    stream = io.StringIO()
    write_csv(stream, ["text", "number"], [(text, number)])
    _, (cell, figure) = csv.reader(io.StringIO(stream.getvalue(), newline=""))
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert cell.removeprefix("'") == text.replace("\r", "\n")
    assert float(figure) == number
