"""Runs the command line in a fork of a clean process that has loaded the libraries already."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_CLEAN_PATH = list(sys.path)
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["workbench.api", "emulation.fluid.engine", "numba.np.arraymath", "typer", "pandas", "pytest"]
)


def run_forked(words, folder):
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
        call = words, folder, dict(os.environ), _CLEAN_PATH, (out.name, err.name)
        # Only pytest can import this file by name, so the fork runs it by its path.
        child = _FORKS.Process(target=runpy.run_path, args=(__file__, {"CALL": call}, "fork"))
        child.start()
        child.join()
        return subprocess.CompletedProcess(words, child.exitcode, out.read(), err.read())


def _be_the_command(words, folder, environment, path, outputs):
    from workbench.cli.main import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for stream, name in zip((sys.stdout, sys.stderr), outputs, strict=True):
        with Path(name).open("w") as file:
            os.dup2(file.fileno(), stream.fileno())
    sys.argv, sys.path = ["skyslice", *words], path
    main()


if __name__ == "fork":
    _be_the_command(*globals()["CALL"])
