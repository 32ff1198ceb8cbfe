"""Looks into a live run's switches and processes from outside."""

import re
import subprocess
from contextlib import suppress

import psutil

from console.live import LiveRun
from skyslice.addresses import switch_name


def rule_ages_s(run: LiveRun) -> dict[tuple[int, str], float]:
    """Every rule and group of every switch that answers, by `ovs-ofctl`, with its age."""
    ages_s = {}
    for node in range(run.emulation.network.nodes):
        name = switch_name(node)
        for command, key in (("dump-flows", r"cookie=\w+"), ("dump-group-stats", r"group_id=\d+")):
            target = f"unix:{run.emulation.runtime / name / name}.mgmt"
            listing = subprocess.run(
                ["ovs-ofctl", "-O", "OpenFlow13", command, target], capture_output=True, text=True
            )
            for found, age in re.findall(rf"({key}), ?duration=([\d.]+)s", listing.stdout):
                ages_s[node, found] = float(age)
    return ages_s


def usage(pid: int) -> tuple[float, int]:
    """The resident megabytes and open descriptors of a process and all that descend from it."""
    memory_mb, descriptors, first = 0.0, 0, psutil.Process(pid)
    for process in (first, *first.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):  # It may end while we look.
            memory_mb += process.memory_info().rss / 1e6
            descriptors += process.num_fds()
    return memory_mb, descriptors
