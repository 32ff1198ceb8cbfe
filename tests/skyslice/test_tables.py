import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyslice.errors import InputError
from skyslice.files.tables import read_table, write_csv

COLUMNS = {"name": ("label",), "rate_mbps": ("rate",), "note": ()}


@pytest.fixture
def read(tmp_path):
    def read(text, **limits):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "table.csv", COLUMNS, ["note"], **limits)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "name,rate_mbps\na,1.5\nb,1200",
        "\ufeffName, Rate (Mbps)\r\n a , 1.5\r\n\r\nb,1.2e3,,\r\n,,\r\n",
        "sep=;\nRates, by name\n\nrate;extra;LABEL\n1,5;x;a\n1.200,0;y;b\n",
        'name,rate\n# a comment\n"a","1.5"\nname,rate\nb,"1,200.0"\n',
        "name\trate\ra\t1,5\rb\t1 200\r",
        '[{"name": "a", "rate": 1.5}, {"Rate": "1200", "label": "b"}]',
    ],
)
def test_forms_of_one_table(read, text):
    table = read(text)
    assert table.texts("name") == ["a", "b"]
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
        ("title\nname,speed\na,1", "line 2: no column rate_mbps"),
        ("name,rate,Rate\na,1,2", "2 columns"),
        ("name,rate\n\na,1,5", "line 3: 3 cells under 2 columns"),
        ('rate,name\n1,"a\n2,b\n', "unclosed quote"),
        ('name,rate\na,"1,234"', "line 2: .* ambiguous"),
        ("name;rate\na;1,5\nb;1.234", "line 3: .* ambiguous"),
        ("name,rate\na,nan", "line 2: .* plain number"),
        ("name,rate\na,-1", "line 2: .* from 0"),
        ("name,rate\na", "line 2: rate_mbps is empty"),
        ("name,rate\né,1".encode("cp1252"), "save it as UTF-8"),
        ('[{"name": "a", "rate": 1}, {"name": "b"}]', "record 2: no column rate_mbps"),
        ('[{"name": "a",', "as JSON"),
    ],
)
def test_messages_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text).numbers("rate_mbps", low=0)


def test_limits_and_whole_numbers(read):
    text = "name,rate\na,1\nb,2.5\n"
    with pytest.raises(InputError, match="limit of 1 rows"):
        read(text, max_rows=1)
    with pytest.raises(InputError, match="larger than"):
        read(text, max_bytes=10)
    with pytest.raises(InputError, match=r"line 3: .* whole"):
        read(text).integers("rate_mbps")


@given(st.text(alphabet='=+-@\t\r\n ",a1'), st.floats(allow_nan=False))
def test_written_text_is_never_a_formula_and_numbers_stay_numbers(text, number):
    stream = io.StringIO()
    write_csv(stream, ["text", "number"], [(text, number)])
    _, (cell, figure) = csv.reader(io.StringIO(stream.getvalue(), newline=""))
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert cell.removeprefix("'") == text.replace("\r", "\n")
    assert float(figure) == number
