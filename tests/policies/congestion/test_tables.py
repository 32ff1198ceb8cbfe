import numpy as np
import pytest

from policies.congestion.layout import EDGES, GAINS, SHAPE
from policies.congestion.tables import SHIPPED, load_table, read_table, write_table
from skyslice.errors import InputError


def test_the_shipped_table_survives_the_registry_and_a_file(tmp_path):
    write_table(tmp_path / "copy.npz", load_table("qlcc"))
    assert np.array_equal(load_table(str(tmp_path / "copy.npz")), read_table(SHIPPED))
    assert [path.name for path in tmp_path.iterdir()] == ["copy.npz"]


def test_a_users_class_becomes_a_table(tmp_path, monkeypatch):
    (tmp_path / "my_rules.py").write_text(
        "class Timid:\n def action(self, state): return 0 if state['queue'] >= 120 else 7\n"
        "class Wild:\n def action(self, state): return 99\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    table, first_slow = load_table("my_rules:Timid"), EDGES["queue"].index(120) + 1
    assert (table[:first_slow] == 7).all()
    assert (table[first_slow:] == 0).all()
    with pytest.raises(InputError, match=f"chose 99 .* 0 to {len(GAINS) - 1}"):
        load_table("my_rules:Wild")


def test_bad_files(tmp_path):
    path = tmp_path / "table.npz"
    with pytest.raises(InputError, match="No such file"):
        read_table(path)
    for content in (b"", b"text", SHIPPED.read_bytes()[:100]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a QLCC table"):
            read_table(path)
    np.savez(path, layout="{}", table=np.zeros(SHAPE))
    with pytest.raises(InputError, match="other states or actions"):
        read_table(path)
