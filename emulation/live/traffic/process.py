"""The traffic process, from the first probe to the last row."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from emulation.live.traffic.datagrams import compile_kernels
from emulation.live.traffic.flows import SocketFlows
from emulation.live.traffic.hosts import Hosts
from emulation.live.traffic.messages import (
    LoadScenario,
    Report,
    StartTraffic,
    StopTraffic,
    UseHosts,
)
from emulation.live.traffic.prober import SocketProber
from skyslice import workload
from skyslice.network import Network
from skyslice.protocol.channel import Channel, Message
from skyslice.protocol.children import parent_channel
from skyslice.record.rows import by_table
from skyslice.workload.probing import ProbeKind

#: How long the last packets are given to arrive.
LANDING_S = 0.4


async def _serve(sandbox: Channel) -> None:
    network = Network(sandbox.receive(LoadScenario).scenario)
    coming = workload.flows(network)  # Files are read while the network is being built.
    compile_kernels()
    given: UseHosts = sandbox.receive(UseHosts)
    hosts = Hosts(network, given.identity, given.pids)
    prober, flows = SocketProber(hosts), SocketFlows(hosts, given.congestion)

    async def report(interval_s: float) -> None:
        while True:
            # An interval that a late start has left too short for a rate is joined to the next.
            await hosts.sleep_until((hosts.now() / interval_s + 1.5) // 1 * interval_s + 1e-3)
            sandbox.send(Report(list(prober.unanswered), prober.results(), by_table(flows.rows())))

    async def until(message: type[Message], *work: Coroutine[Any, Any, None]) -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
            await asyncio.to_thread(sandbox.receive, message)
            for task in tasks:
                task.cancel()

    await until(StartTraffic, prober.ask_until_answered(), report(0.1))
    prober.unanswered.clear()
    interval_s = network.scenario.record.interval_s
    await until(StopTraffic, flows.run(coming), *map(prober.run, ProbeKind), report(interval_s))
    results, landed_s = [], hosts.now() + LANDING_S
    while not prober.idle or hosts.now() < landed_s:
        await asyncio.sleep(0.05)
        results += prober.results()
    sandbox.send(
        Report([], results + prober.results(), by_table(flows.rows(last=True)), is_last=True)
    )


if __name__ == "__main__":
    channel = parent_channel()
    asyncio.run(_serve(channel))
    channel.close()
