"""The manual's commands, scenarios and links hold for the product as it is."""

import json
import re
import shlex
import tomllib
from itertools import takewhile
from pathlib import Path

import pytest
import typer

from controller.checks import check_network
from skyslice.network import Network
from skyslice.scenario import load_scenario
from skyslice.workload.demand import read_demand
from workbench.cli.main import build_app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(pages):
    text = "\n".join(block for page in pages for block in blocks(page, "sh|console"))
    lines = re.findall(r"^(?:\$ )?skyslice (.*)", text.replace("\\\n", " "), re.MULTILINE)
    split = (shlex.split(line, comments=True) for line in lines)
    return [list(takewhile(lambda word: word not in "|&>", words)) for words in split]


def test_every_command_is_one_that_the_command_line_takes():
    found, root = commands(PAGES), typer.main.get_command(build_app())
    assert len(found) > 20
    for words in found:
        command = root
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("skyslice", words)


@pytest.mark.parametrize(
    "words",
    [
        words
        for words in commands(PAGES)
        # The others take long, need a live run, or name a file of the reader's own.
        if words[0] in ("check", "paths", "chain", "starris")
        and not re.search(r"my\.|mine|\.npz|\.safetensors", " ".join(words))
    ],
    ids=" ".join,
)
def test_a_quick_command_works(skyslice, tmp_path, words):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "secure.toml").write_text(blocks(ROOT / "docs" / "chaining.md", "toml")[0])
    done = skyslice(*words)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "name", ["slicing", "routing", "starris", "chaining", "own-controller", "python", "learning"]
)
def test_a_pages_python_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = blocks(ROOT / "docs" / f"{name}.md", "python")
    assert found
    exec("\n".join(found), {"__name__": "page"})


@pytest.mark.parametrize("name", ["scenario", "faults"])
def test_a_pages_scenarios_are_valid(name):
    for text in blocks(ROOT / "docs" / f"{name}.md", "toml"):
        check_network(Network(load_scenario({"extends": "default"} | tomllib.loads(text))))


def test_every_file_that_a_page_names_is_there():
    named = r"`((?:skyslice|policies|controller|emulation|workbench|examples|tests)/[\w./]+)`"
    paths = [path for page in PAGES for path in re.findall(named, page.read_text())]
    assert len(paths) > 40
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"


def test_the_examples_of_public_files_play_them_unedited(reference_data, tmp_path, monkeypatch):
    for path in (
        *reference_data.glob("demand/*"),
        reference_data / "ground/starlink_gateways.json",
    ):
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    texts = blocks(ROOT / "docs/files.md", "toml")[-4:]
    gateways, *logs = (Network(load_scenario(tomllib.loads(text))) for text in texts)
    listed = json.loads((tmp_path / "starlink_gateways.json").read_text())["stations"]
    working = [x for x in listed if (x["status"], x["type"]) == ("operational", "gateway")]
    assert [each.lat for each in gateways.sky.on_ground][: len(working)] == [
        x["lat"] for x in working
    ]
    # The first value of each file, in bit/s and scaled as in its example.
    firsts_bps = [174_876_888 / 120, 42 * 8 / 300 * 1000, 0.52e6 / 100]
    for network, first_bps in zip(logs, firsts_bps, strict=True):
        check_network(network)
        assert read_demand(network, 0).rate_bps[0] == pytest.approx(first_bps)
