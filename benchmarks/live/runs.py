"""Starts live runs for benchmarks, and runs programs on their hosts."""

import json
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np

import skyslice
from emulation.live.engine import LiveEngine
from skyslice.errors import RunError
from skyslice.geometry.walker import DEFAULT_START
from skyslice.network import Network
from skyslice.record.rows import MACHINE_DROPS
from skyslice.scenario import load_scenario, parse_scenario


def default_shell(rng: np.random.Generator, **keys: Any) -> dict[str, Any]:
    """A scenario on the default constellation, at a random date and with a random seed."""
    return {
        "start": DEFAULT_START + timedelta(seconds=int(rng.integers(86_400))),
        "seed": int(rng.integers(10**6)),
        "constellation": load_scenario().constellation.model_dump(exclude_unset=True),
        **keys,
    }


def random_sites(rng: np.random.Generator, names: Iterable[str]) -> list[dict[str, Any]]:
    """A station for each name, where the default shell always covers it."""
    return [{"name": n, "lat": rng.uniform(-50, 50), "lon": rng.uniform(-180, 180)} for n in names]


def draw_until(
    draw: Callable[[], dict[str, Any]], suits: Callable[[Network], bool]
) -> dict[str, Any]:
    """The first scenario drawn whose geometry suits the experiment."""
    for _ in range(5000):
        if suits(Network(parse_scenario(scenario := draw()))):
            return scenario
    raise RunError("no scenario drawn has the geometry that this benchmark needs")


def ready_run(
    scenario: Mapping[str, Any] | str, out: Path, **options: Any
) -> AbstractContextManager[LiveEngine]:
    """A run whose folder is kept under `out`."""
    return skyslice.start(scenario, out=mkdtemp(dir=out, prefix="run-"), **options)


def sleep_until(run: LiveEngine, t_s: float) -> None:
    time.sleep(max(0.0, t_s - run.now()))


def query(folder: Path, text: str, *values: object) -> list[Any]:
    return skyslice.open_run(folder).rows(text, *values)


def is_true(folder: Path, start_s: float, end_s: float) -> bool:
    """Whether 99% of probes were within 2 ms of their geometry, and the machine dropped nothing."""
    ((on_time,),) = query(
        folder,
        "SELECT avg(coalesce(abs(rtt_ms - geometric_ms) <= 2, 0)) FROM probes "
        "WHERE kind = 'path' AND lost IS NOT 'coverage' AND t_s BETWEEN ? AND ?",
        start_s,
        end_s,
    )
    drops = f"SELECT 1 FROM drops WHERE cause IN {MACHINE_DROPS} AND t_s BETWEEN ? AND ?"
    return (on_time or 0) >= 0.99 and not query(folder, drops, start_s, end_s + 2)


def steady_tcp_mbps(report: Mapping[str, Any]) -> float:
    """The first seconds are left out: they are slow start, on a path of a quarter of a second."""
    return (
        float(np.mean([each["sum"]["bits_per_second"] for each in report["intervals"][4:-1]])) / 1e6
    )


def iperf(client: list[str], server: list[str], address: str, *options: object) -> dict[str, Any]:
    """One `iperf3` test. Returns the receiver's own report."""
    with _iperf_server(server) as listening:
        command = [*client, "iperf3", "-c", address, *map(str, options)]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=300)
        return json.loads(listening.communicate(timeout=30)[0])


@contextmanager
def flooding(run: LiveEngine, source: str, destination: str, mbps: float) -> Iterator[None]:
    """UDP from `iperf3`, from one host to another, until the block ends or a minute has gone."""
    flood = ["iperf3", "-c", destination, "-u", "-b", f"{mbps}M", "-t", "60"]
    # The shell ends its own child when its input closes; nothing outside can name that process.
    script = ["sh", "-c", '"$@" > /dev/null 2>&1 & read _; kill $!', "sh", *flood]
    with (
        _iperf_server(run.command(destination)) as listening,
        subprocess.Popen([*run.command(source), *script], stdin=subprocess.PIPE) as sender,
    ):
        time.sleep(1.5)
        yield
        sender.communicate(timeout=30)
        if not json.loads(listening.communicate(timeout=30)[0])["intervals"]:
            raise RunError("the flood never reached its receiver")


@contextmanager
def _iperf_server(server: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    listening = subprocess.Popen([*server, "iperf3", "-s", "-1", "-J"], stdout=subprocess.PIPE)
    try:
        while not subprocess.check_output([*server, "ss", "-Hltn", "sport = 5201"]):
            time.sleep(0.05)
        yield listening
    finally:
        listening.kill()
