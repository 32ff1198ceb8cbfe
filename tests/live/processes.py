"""Finds every process that descends from one command, by a mark in its environment."""

import os
import uuid
from contextlib import suppress
from pathlib import Path


def marked(**more):
    return os.environ | {"SKYSLICE_TEST_MARK": uuid.uuid4().hex, **more}


def survivors(environment):
    mark, found = environment["SKYSLICE_TEST_MARK"].encode(), []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if mark in path.read_bytes():
                found.append(path.with_name("cmdline").read_bytes())
    return found
