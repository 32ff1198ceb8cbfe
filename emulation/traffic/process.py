"""The traffic process, from the first probe to the last row."""

import asyncio
import os
from collections.abc import Coroutine
from multiprocessing.connection import Connection
from typing import Any

from emulation.traffic.flows import Flows
from emulation.traffic.hosts import Hosts
from emulation.traffic.probes import Probes
from skyslice import workload
from skyslice.network import Network
from skyslice.scenario import Scenario

#: How long the last packets are given to arrive.
LANDING_S = 0.4


def serve(scenario: Scenario, pipe: Connection) -> None:
    """It is sent the hosts, then a start, then a stop. It sends (unanswered pairs, rows)."""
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
            await hosts.sleep_until((hosts.now() // interval_s + 1) * interval_s + 1e-3)
            pipe.send((list(probes.unanswered), probes.rows() + flows.rows()))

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
        probes.run("path", settings.probes.path_interval_ms / 1000),
        probes.run("slice", settings.probes.slice_interval_ms / 1000),
        report(settings.record.interval_s),
    )
    rows, landed_s = [], hosts.now() + LANDING_S
    while not probes.idle or hosts.now() < landed_s:
        await asyncio.sleep(0.05)
        rows += probes.rows()
    pipe.send(([], rows + probes.rows() + flows.rows(last=True)))
    pipe.close()
