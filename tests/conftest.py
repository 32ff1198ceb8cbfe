import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from skyslice.garbage import collect_seldom
from tests.forked import run_forked

os.environ.setdefault("OMP_NUM_THREADS", "1")
collect_seldom()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def reference_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data is not beside the checkout")
    return folder


@pytest.fixture
def skyslice(tmp_path, request):
    """Runs the real command in an empty folder. `options` are those of `subprocess.run`."""

    def run(*arguments, **options):
        words = list(map(str, arguments))
        # A live run has threads, which a fork would catch holding their locks.
        if not options and not request.node.get_closest_marker("live"):
            return run_forked(words, tmp_path)
        command = [sys.executable, "-m", "workbench", *words]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, **options)

    return run
