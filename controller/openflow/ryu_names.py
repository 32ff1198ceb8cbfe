"""Lets an unchanged app that imports `ryu` run on os-ken, which is Ryu with its names changed."""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType


class _Alias(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname.partition(".")[0] == "ryu" and find_spec(_real(fullname)):
            return ModuleSpec(fullname, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        real = sys.modules[module.__name__] = importlib.import_module(_real(module.__name__))
        for name in [each for each in vars(real) if "OSKen" in each]:
            setattr(real, name.replace("OSKen", "Ryu"), getattr(real, name))


def _real(name: str) -> str:
    return "os_ken" + name.removeprefix("ryu")


def answer_to_ryu() -> None:
    sys.meta_path.insert(0, _Alias())
    # `from ryu.base import app_manager` finds the module that is loaded, without asking us.
    for name in ("ryu.base.app_manager", "ryu.exception"):
        importlib.import_module(name)
