import importlib
import pkgutil
import sys
import uuid

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import policies
from policies import chaining, routing, slicing, starris
from policies.registry import Registry
from skyslice.errors import InputError

for package in pkgutil.iter_modules(policies.__path__, "policies."):
    importlib.import_module(package.name)
ENVIRONMENTS = [name for name in gymnasium.registry if name.startswith("skyslice/")]
KIND = Registry("router", {}, {"route": ("graph", "load")})
GOOD = "class P:\n    def route(self, graph, load): return 7\n"


@pytest.fixture
def module(tmp_path, monkeypatch):
    def write(source):
        name = f"own_{uuid.uuid4().hex}"
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        return name

    return write


def test_every_kind_of_policy_has_an_environment():
    made = [gymnasium.make(name).unwrapped for name in ENVIRONMENTS]
    homes = {type(env).__module__.split(".")[1] for env in made}
    assert homes == {each.name for each in pkgutil.iter_modules(policies.__path__) if each.ispkg}


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_every_environment_passes_the_checker(name):
    check_env(gymnasium.make(name).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("package", [slicing, routing, chaining, starris])
def test_an_installed_package_names_its_policy(package, module, tmp_path):
    registry = package.REGISTRY
    name = module("class P:\n" + "".join(f"    def {m}(self, *_): ...\n" for m in registry.methods))
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[skyslice.{registry.kind}s]\nclever = {name}:P\n")
    assert isinstance(registry.create("clever", seed=1), sys.modules[name].P)
    with pytest.raises(InputError, match="did you mean 'clever'"):
        registry.load("clevr")


@pytest.mark.parametrize(
    ("source", "told"),
    [
        (GOOD.replace("class P", "class Q"), r"no class 'P' in .*own_\w+\.py"),
        (GOOD.replace("route", "routes"), r"route\(self, graph, load\); rename routes"),
        (GOOD.replace("self, ", ""), r"it has route\(graph, load\)"),
        (GOOD.replace("def", "async def"), "must not be async"),
        (GOOD + "x = (\n", r"SyntaxError.*line 3"),
        (GOOD + "import absent_library\n", r"absent_library.*own_\w+\.py, line 3"),
        (GOOD + "raise SystemExit(2)\n", "SystemExit"),
        (GOOD + "    def __init__(self, depth): ...\n", "depth.*can be given seed"),
        (GOOD + "    def __init__(self): {}['k']\n", r"constructor raised KeyError.*line 3"),
    ],
)
def test_a_mistake_is_explained(module, source, told):
    with pytest.raises(InputError, match=told):
        KIND.create(f"{module(source)}:P", seed=1)


@pytest.mark.parametrize(
    ("name", "told"), [("dir/mine.py:P", "write 'mine'"), ("nowhere:P", "beside the scenario")]
)
def test_a_wrong_name_is_explained(name, told):
    with pytest.raises(InputError, match=told):
        KIND.load(name)


def test_a_static_method_will_do(module):
    name = module(GOOD.replace("def route(self, ", "@staticmethod\n    def route("))
    assert KIND.create(f"{name}:P").route(0, 0) == 7
