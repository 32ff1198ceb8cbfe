import numpy as np
import pytest

from controller.checks import check_network
from policies.congestion import qlcc_names
from policies.congestion.control import Control
from policies.congestion.layout import CONSTANTS, EDGES, GAINS, PATHS, SHAPE, SIGNALS
from policies.congestion.sender import learned, terms
from policies.congestion.tables import SHIPPED, load_control, read_control, write_control
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.scenario import load_scenario


def test_the_shipped_table_survives_the_registry_and_a_file(tmp_path):
    write_control(tmp_path / "copy.npz", load_control("qlcc"), {})
    assert load_control(str(tmp_path / "copy.npz")).record() == read_control(SHIPPED).record()
    assert [path.name for path in tmp_path.iterdir()] == ["copy.npz"]


def test_a_users_class_becomes_a_table(tmp_path, monkeypatch):
    (tmp_path / "my_rules.py").write_text(
        "class Timid:\n def action(self, state): return 0 if state['queue'] >= 120 else 7\n"
        "class Wild:\n def action(self, state): return 99\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    table, first_slow = load_control("my_rules:Timid").table, EDGES["queue"].index(120) + 1
    assert (table[:first_slow] == 7).all()
    assert (table[first_slow:] == 0).all()
    with pytest.raises(InputError, match=f"chose 99 .* 0 to {len(GAINS) - 1}"):
        load_control("my_rules:Wild")


def test_bad_files(tmp_path):
    path = tmp_path / "table.npz"
    with pytest.raises(InputError, match="No such file"):
        read_control(path)
    for content in (b"", b"text", SHIPPED.read_bytes()[:100]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a QLCC table"):
            read_control(path)
    np.savez(path, layout="{}", table=np.zeros(SHAPE))
    with pytest.raises(InputError, match="other states or actions"):
        read_control(path)
    with np.load(SHIPPED) as shipped:
        np.savez(path, **dict(shipped) | {"constants": 0 * shipped["constants"]})
    with pytest.raises(InputError, match="constants must be whole numbers"):
        read_control(path)


def test_the_senders_names_follow_the_layout():
    for names in (CONSTANTS, SIGNALS):
        assert [getattr(learned, name.upper()) for name in names] == list(range(len(names)))
    assert [getattr(terms, name.upper()) for name in PATHS] == [0, 1, 2]


def test_a_scenario_names_tables_and_leaves_the_kernels_algorithms_alone(tmp_path):
    write_control(file := tmp_path / "mine.npz", Control(np.full(SHAPE, 3)), {})
    keys = {f"slices.{n}.congestion": name for n, name in enumerate(("mine", "qlcc", "bbr"))}
    scenario = load_scenario("default", keys | {"policies.mine": {"use": "qlcc", "weights": file}})
    assert qlcc_names(scenario) == {"mine", "qlcc"}
    assert (load_control(scenario.policy("mine")).table == 3).all()
    file.write_text("damaged")
    with pytest.raises(InputError, match=r"congestion: .*not a QLCC table"):
        check_network(Network(scenario))
