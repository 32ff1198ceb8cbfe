"""Live tests run real switches. In CI a machine that cannot run them fails; elsewhere it skips."""

import os
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from emulation.live.machine import check_machine
from skyslice import start as start_live
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.record.summary import summarise
from skyslice.scenario import load_scenario

#: Ten satellites over the equator: up in three seconds, and each station hands over every seven.
RING = {
    "time_scale": 100,
    "constellation": {
        "walker": {"inclination_deg": 0, "satellites": 10, "planes": 1, "altitude_km": 1400}
    },
    "ground": {
        "stations": [
            {"name": "Quito", "lat": -0.2, "lon": -78.5},
            {"name": "Libreville", "lat": 0.4, "lon": 9.5},
            {"name": "Nairobi", "lat": -1.3, "lon": 36.8},
        ]
    },
    "slicing": {"allocator": "static"},
}


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "live":
            item.add_marker(pytest.mark.live)


@pytest.fixture(scope="session", autouse=True)
def capable_machine():
    try:
        check_machine(Network(load_scenario()))
    except InputError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


class Run:
    """A live run, as a test sees it."""

    def __init__(self, live):
        self.live = live
        self.emulation, self.controller = live.emulation, live.controller
        self.network, self.folder = self.emulation.network, self.emulation.folder
        self.now = self.emulation.now

    def ask(self, message):
        with self.emulation.connect() as run:
            return run.ask(message)

    def command(self, host, *words):
        return self.live.command(host, *words)

    def on(self, host, *words, timeout=60):
        """Run a program on a host, to its end."""
        return subprocess.run(
            self.command(host, *words), capture_output=True, text=True, timeout=timeout
        )

    def start(self, host, *words):
        """Start a program on a host. It ends with the run at the latest."""
        return subprocess.Popen(self.command(host, *words), stdout=subprocess.PIPE, text=True)

    def rows(self, query, *values):
        with closing(sqlite3.connect(self.folder / "run.db")) as database:
            return database.execute(query, values).fetchall()

    def one(self, query, *values):
        return self.rows(query, *values)[0][0]

    def wait_for(self, query, at_least=1, timeout_s=60):
        """Wait until a count in the record reaches a number."""
        wait_until(lambda: (self.one(query) or 0) >= at_least, timeout_s)

    def finish(self):
        """End the run, and return its summary."""
        self.emulation.stop()
        wait_until(lambda: not self.emulation.running())
        return summarise(self.folder)


@pytest.fixture(scope="session")
def until():
    return wait_until


@pytest.fixture(scope="session")
def ring():
    """The ring scenario as a dictionary, with some top-level keys replaced."""
    return lambda **keys: RING | keys


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(True, id="fast path"),
        pytest.param(False, id="per hop", marks=pytest.mark.thorough),
    ],
)
def ring_both_ways(request):
    """As `ring`. A test that takes it runs with the fast path and without."""
    return lambda **keys: RING | {"emulation": {"fast_path": request.param}} | keys


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """A context manager: a run of a scenario (a dictionary or a Scenario) that is ready."""

    @contextmanager
    def start(scenario, ready=True, **options):
        with start_live(
            scenario, out=tmp_path_factory.mktemp("run"), wait=ready, **options
        ) as live:
            yield Run(live)

    return start


@pytest.fixture
def start(launch):
    """As `launch`, for a run that lasts until the test ends."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(launch(*arguments, **options))
