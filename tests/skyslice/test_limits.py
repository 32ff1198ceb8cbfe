"""Every number of the scenario has limits, within which `check` and `simulate` agree."""

import json
import math
import random
from contextlib import suppress
from copy import deepcopy

import pytest

import skyslice
from skyslice.errors import InputError
from skyslice.scenario import load_scenario
from skyslice.scenario.schema import Scenario
from skyslice.scenario.section import Section
from workbench.cli.commands.check import command as check

KINDS = "streams", "bulk", "periodic", "gravity", "permutation"
FILES = {
    "flows": "start,source,destination,slice,bytes\n0,a,b,s,1000\n",
    "demand": "time,station,slice,direction,mbps\n0,a,s,up,1\n1,a,s,up,2\n",
    "matrix": "source,destination,slice,mbps\na,b,s,1\n",
}
TRAFFIC = [*({"kind": kind} for kind in KINDS), {"kind": "many-to-one", "destinations": ["a"]}]
CHAIN = {"source": "a", "destination": "b", "functions": [{"kind": "monitor"}]}
#: It has every table.
WHOLE = {
    "constellation": {
        "walker": {"inclination_deg": 0, "satellites": 10, "planes": 1, "altitude_km": 1400}
    },
    "ground": {"stations": [{"name": "a", "lat": 0, "lon": 0}, {"name": "b", "lat": 0, "lon": 50}]},
    "slices": [
        {"name": "s", "traffic": TRAFFIC, "sla": {"rtt_ms": 100}},
        {"name": "chained", "chain": CHAIN},
    ],
    "links": {"changes": [{"loss": 0}]},
    "apps": [{"host": "a-s", "command": "true"}],
    "faults": [{"kind": "rain", "nodes": ["a"]}],
    "random_faults": {"per_minute": 60},
    "cells": [{"station": "b", "elements": 4, "users": {"s": {}}}],
}
#: At their highest these are large jobs, which rightly take long.
SIZES = "satellites", "elements", "antennas", "indoors", "outdoors"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for kind, text in FILES.items():
        (folder / kind).write_text(text)
    files = [{"kind": kind, "file": str(folder / kind)} for kind in FILES]
    return load_scenario(WHOLE | {"workloads": files})


def numbers_in(schema):
    if isinstance(schema, dict):
        if schema.get("type") in ("number", "integer") and "const" not in schema:
            yield schema
        schema = list(schema.values())
    for each in schema if isinstance(schema, list) else ():
        yield from numbers_in(each)


def limits_of(schema):
    step = 1 if schema["type"] == "integer" else 1e-9
    low = schema["minimum"] if "minimum" in schema else schema["exclusiveMinimum"] + step
    return low, schema["maximum"] if "maximum" in schema else schema["exclusiveMaximum"] - step


def keys_of(value, definitions, place=()):
    """Each dotted key that takes a number, with its limits."""
    if isinstance(value, Section):
        for key, schema in definitions[type(value).__name__]["properties"].items():
            forms = schema.get("anyOf") or schema.get("oneOf") or [schema]
            for form in (form for form in forms if form in numbers_in(form)):
                yield ".".join([*place, key]), limits_of(form)
            yield from keys_of(getattr(value, key), definitions, (*place, key))
    elif isinstance(value, tuple | dict):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from keys_of(each, definitions, (*place, str(key)))


@pytest.fixture(scope="module")
def limits(whole):
    schema = Scenario.model_json_schema()
    return dict(keys_of(whole, schema["$defs"] | {"Scenario": schema}))


def test_every_number_of_the_schema_has_both_limits():
    schema = Scenario.model_json_schema()
    del schema["$defs"]["DescribedFile"]["properties"]["where"]  # Those are only compared.
    found = [limits_of(each) for each in numbers_in(schema)]
    assert len(found) > 150
    assert all(-(2**63) < low <= high < 2**63 and not 0 < low < 1e-9 for low, high in found)


def test_absurd_values_are_refused_by_key(whole, limits):
    assert len(limits) > 150
    for key in limits:
        for value in (1e308, -1e308, 10**30, math.nan, math.inf):
            with pytest.raises(InputError, match=key.rpartition(".")[2]):
                load_scenario(whole, {key: value})


def outcomes(whole, key, value, folder):
    """Whether `check` and `simulate` take it. Any error but a refusal fails the test."""
    table, accepted = deepcopy(whole.model_dump(mode="json")), []
    (path := folder / "scenario.json").write_text(json.dumps(table))
    duration_s = 2 * (value if key == "time_scale" else 1)
    with suppress(InputError):
        check(str(path), duration_s, [f"{key}={value}"], as_json=True)
        accepted.append("check")
    with suppress(InputError):
        summary = skyslice.simulate(
            path, duration_s, overrides={key: value}, out=folder / "out"
        ).summary
        assert all(map(math.isfinite, summary.values())), (key, value)
        accepted.append("simulate")
    return accepted


@pytest.mark.parametrize("share", [0.05, pytest.param(1, marks=pytest.mark.thorough)])
@pytest.mark.timeout(1200)
def test_check_and_simulate_agree_at_the_limits(whole, limits, tmp_path_factory, capsys, share):
    cases = [
        (key, value)
        for key, (low, high) in limits.items()
        for value in ([low] if key.endswith(SIZES) else [low, high])
    ]
    taken = 0
    for key, value in random.Random(0).sample(cases, round(share * len(cases))):
        accepted = outcomes(whole, key, value, tmp_path_factory.mktemp("limit"))
        assert accepted in ([], ["check", "simulate"]), (key, value)
        assert "NaN" not in capsys.readouterr().out, (key, value)
        taken += bool(accepted)
    assert taken > share * len(cases) / 2


@pytest.mark.parametrize("command", ["check", "simulate"])
@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--duration", "1e12"], "--duration"),
        (["--duration", "1e9"], "a duration of"),
        (["--set", "slices.0.delta=1e-12"], "slices.0.delta: Input should be greater than or eq"),
    ],
)
def test_both_commands_refuse_alike(skyslice, command, words, said):
    done = skyslice(command, "iridium", *words)
    assert (done.returncode, said in done.stderr) == (2, True)
