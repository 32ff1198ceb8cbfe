"""A scenario that extends another."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyslice.errors import InputError
from skyslice.scenario import load_scenario


def write(folder, name, text):
    (path := folder / name).parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def test_tables_merge_and_lists_are_replaced(tmp_path):
    text = """
    extends = "default"
    constellation.walker.altitude_km = 1200
    ground.stations = ["Oslo", "Lima"]
    slicing.resource_blocks = 90
    slices = [{ name = "only" }]
    """
    scenario = load_scenario(write(tmp_path, "own.toml", text), ["slices.only.delta=0.3"])
    walker, slicing = scenario.constellation.walker, scenario.slicing
    assert (walker.altitude_km, walker.satellites, scenario.ground.antennas) == (1200, 48, 3)
    assert (slicing.resource_blocks, slicing.allocator) == (90, "mbrl")
    assert scenario.ground.stations == ("Oslo", "Lima")
    assert [(each.name, each.delta) for each in scenario.slices] == [("only", 0.3)]


def test_each_files_paths_start_from_its_own_folder(tmp_path):
    base = """
    extends = "default"
    ground.stations = "sites.csv"
    apps = [{ host = "a", command = "true" }]
    [[slices]]
    name = "s"
    chain = { source = "a", destination = "b", functions = [{ kind = "command", command = ["x"] }] }
    """
    write(tmp_path, "lab/base.toml", base)
    sites, trace = write(tmp_path, "lab/sites.csv", ""), write(tmp_path, "mine/trace.csv", "")
    own = 'extends = "../lab/base.toml"\nlinks.changes = [{ trace = "trace.csv" }]'
    scenario = load_scenario(write(tmp_path, "mine/own.toml", own))
    assert (scenario.ground.stations, scenario.links.changes[0].trace) == (sites, trace)
    assert (
        scenario.apps[0].folder == scenario.slices[0].chain.functions[0].directory == sites.parent
    )
    assert scenario.python_path == (trace.parent, sites.parent)
    assert "extends" not in json.loads(scenario.model_dump_json())


def test_a_base_need_not_be_a_whole_scenario(tmp_path):
    write(tmp_path, "sky.toml", 'constellation.elements = "sky.tle"\nconstellation.shell = 2')
    elements = write(tmp_path, "sky.tle", "")
    own = write(tmp_path, "own.toml", 'extends = "sky.toml"\nground.stations = ["Oslo"]')
    assert load_scenario(own).constellation.elements == elements


def test_a_source_of_orbits_takes_the_place_of_the_inherited_one(tmp_path):
    elements = write(tmp_path, "sky.tle", "")
    real = write(
        tmp_path,
        "real.toml",
        'extends = "default"\n[constellation]\nelements = "sky.tle"\nshell = 2',
    )
    assert (
        load_scenario(real).constellation.elements,
        load_scenario(real).constellation.walker,
    ) == (elements, None)
    walker = load_scenario().constellation.walker
    again = load_scenario({"extends": str(real), "constellation": {"walker": walker}})
    assert again.constellation.model_dump() == load_scenario().constellation.model_dump()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            'extends = "own.toml"',
            r"^\S*own.toml: extends: own.toml: extends goes round in a circle",
        ),
        ('extends = "defualt"', r"own.toml: extends: defualt: .*did you mean 'default'"),
        ('extends = ["default"]', "name one file"),
        ('extends = "default"\nslicing = 3', "slicing: Input should be"),
    ],
)
def test_a_bad_base_is_explained(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario(write(tmp_path, "own.toml", text))


@given(st.integers(1, 10_000), st.floats(0.5, 100), st.integers(0, 99))
def test_extending_is_overriding_each_key(blocks, window_s, seed):
    own = {
        "extends": "showcase",
        "seed": seed,
        "slicing": {"resource_blocks": blocks, "window_s": window_s},
    }
    keys = {"seed": seed, "slicing.resource_blocks": blocks, "slicing.window_s": window_s}
    assert load_scenario(own).model_dump() == load_scenario("showcase", keys).model_dump()
