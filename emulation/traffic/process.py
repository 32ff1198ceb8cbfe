"""The traffic process, from the first probe to the last row."""

import asyncio
import os
from collections.abc import Coroutine
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from emulation.traffic.flows import Flows
from emulation.traffic.hosts import Hosts
from emulation.traffic.probes import Pair, ProbeResult, Probes
from skyslice import workload
from skyslice.network import Network
from skyslice.record.rows import Row
from skyslice.scenario import Scenario

#: How long the last packets are given to arrive.
LANDING_S = 0.4


class Report(NamedTuple):
    unanswered: list[Pair]
    probes: list[ProbeResult]
    rows: list[Row]
    is_last: bool = False


def serve(scenario: Scenario, pipe: Connection) -> None:
    """It is sent the hosts, then a start, then a stop. It sends a `Report` each interval."""
    os.setsid()
    asyncio.run(_serve(Network(scenario), pipe))


async def _serve(network: Network, pipe: Connection) -> None:
    coming = workload.flows(network)  # Files are read while the network is being built.
    identity, pids, congestion = pipe.recv()
    hosts = Hosts(network, identity, pids)
    probes, flows = Probes(hosts), Flows(hosts, congestion)
    settings = network.scenario

    async def report(interval_s: float) -> None:
        while True:
            # An interval that a late start has left too short for a rate is joined to the next.
            await hosts.sleep_until((hosts.now() / interval_s + 1.5) // 1 * interval_s + 1e-3)
            pipe.send(Report(list(probes.unanswered), probes.results(), flows.rows()))

    async def until_told(*work: Coroutine[Any, Any, None]) -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
            await asyncio.to_thread(pipe.recv)
            for task in tasks:
                task.cancel()

    await until_told(probes.ask_until_answered(), report(0.1))
    probes.unanswered.clear()
    await until_told(
        flows.run(coming),
        probes.run("path"),
        probes.run("slice"),
        report(settings.record.interval_s),
    )
    results, landed_s = [], hosts.now() + LANDING_S
    while not probes.idle or hosts.now() < landed_s:
        await asyncio.sleep(0.05)
        results += probes.results()
    pipe.send(Report([], results + probes.results(), flows.rows(last=True), is_last=True))
    pipe.close()
