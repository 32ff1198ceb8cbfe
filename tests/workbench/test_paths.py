import csv
import io
import os
from itertools import pairwise

import networkx as nx
import pytest
import typer
from typer.testing import CliRunner

from skyslice.errors import InputError
from workbench.cli.commands.paths import command

UNLIMITED = ("--set", "ground.antennas=unlimited")


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def paths(*arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_every_round_trip_agrees_with_hypatia(skyslice, reference_data):
    cities = rows((reference_data / "ground/cities_top100.csv").read_text())
    names = {city["id"]: city["name"] for city in cities}
    folder = reference_data / "hypatia-starlink"
    ours = {}
    for t_s in ("0", "60", "600"):
        for row in rows(skyslice("paths", folder / "scenario.toml", "--at", t_s).stdout):
            ours[t_s, row["source"], row["destination"]] = float(row["rtt_ms"])
    theirs = {
        (row["t_s"], names[row["source_id"]], names[row["destination_id"]]): float(row["rtt_ms"])
        for row in rows((folder / "rtt.csv").read_text())
    }
    assert len(theirs) == 3 * 4950
    assert ours == pytest.approx(theirs, abs=0.005, rel=0)


def test_output_is_utf_8_in_any_locale(skyslice):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "São Paulo" in skyslice("paths", env=ascii_only, encoding="utf-8").stdout


def test_at_is_in_scenario_seconds():
    slow = paths("--at", 700, *UNLIMITED, "--set", "time_scale=1").stdout
    assert slow == paths("--at", 700, *UNLIMITED).stdout != paths("--at", 70, *UNLIMITED).stdout


def test_paths_follow_the_exported_topology(tmp_path):
    found = rows(paths("--at", 2000, "--graphml", tmp_path / "net.graphml").stdout)
    topology = nx.read_graphml(tmp_path / "net.graphml")
    assert (len(found), len(topology)) == (15, 54)
    assert topology.nodes["São Paulo"]["lat"] == -23.55
    assert topology.nodes["sat-3-0"]["altitude_km"] == pytest.approx(1400)
    for row in found:
        path = row["path"].split(" > ")
        assert (path[0], path[-1]) == (row["source"], row["destination"])
        assert int(row["hops"]) == len(path) - 1
        delay_ms = sum(topology.edges[hop]["delay_ms"] for hop in pairwise(path))
        assert float(row["rtt_ms"]) == pytest.approx(2 * delay_ms, abs=1e-4)


def test_an_uncovered_station_has_empty_rows_and_its_name_stays_text():
    result = paths("--set", 'ground.stations.0={name="=1+1", lat=-90, lon=0}')
    assert list(rows(result.stdout)[0].values()) == ["'=1+1", "New York City", "", "", ""]
    assert "no path at 0 s: 5; no satellite serves =1+1" in result.stderr


@pytest.mark.parametrize(("planes", "satellites"), [(1, 1), (2, 4), (1, 12)])
def test_tiny_shells_answer_for_every_pair(planes, satellites):
    shell = f"{{inclination_deg=50, satellites={satellites}, planes={planes}, altitude_km=1400}}"
    assert len(rows(paths("--set", f"constellation.walker={shell}").stdout)) == 15


def test_without_lasers_paths_need_relays():
    sites = ", ".join(f'{{name="g{n}", lat=45, lon={8 * n}}}' for n in range(6))
    bare = ("starlink", *UNLIMITED, "--set", "constellation.lasers=false")
    bare += ("--set", f"ground.stations=[{sites}]")
    assert rows(paths(*bare).stdout)[4]["path"] == ""
    path = rows(paths(*bare, "--set", "ground.relays=true").stdout)[4]["path"].split(" > ")
    assert (path[0], path[-1]) == ("g0", "g5")
    assert all(node.startswith("g") for node in path[::2])


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--at", -1, "from 0"),
        ("--at", "nan", "from 0"),
        ("--graphml", "no/such/folder.graphml", "cannot be written"),
    ],
)
def test_bad_options(option, value, message):
    with pytest.raises(InputError, match=message):
        paths(option, value)
