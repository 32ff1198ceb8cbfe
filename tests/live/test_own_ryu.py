"""An app imports Ryu as Ryu's own samples do."""

import subprocess
import sys

import pytest

from emulation.live.controller_process import free_port

APP = """
import os
{imports}

class Mine({base}):
    def start(self):
        print("started", {error}.__name__, flush=True)
        os._exit(0)
"""


@pytest.mark.parametrize(
    ("imports", "base", "error"),
    [
        (
            "from ryu.base import app_manager\nfrom ryu import exception",
            "app_manager.RyuApp",
            "exception.RyuException",
        ),
        (
            "import ryu.base.app_manager, ryu.exception",
            "ryu.base.app_manager.RyuApp",
            "ryu.exception.RyuException",
        ),
    ],
    ids=["from", "dotted"],
)
def test_an_unchanged_app_loads(tmp_path, imports, base, error):
    (app := tmp_path / "mine.py").write_text(APP.format(imports=imports, base=base, error=error))
    words = "-m", "controller.launcher", "--ofp-tcp-listen-port", str(free_port()), str(app)
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=60)
    assert "started OSKenException" in done.stdout, done.stderr
