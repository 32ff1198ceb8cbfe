"""Looks into a live run's switches and processes from outside."""

import math
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from controller.openflow.pipeline import GROUPS
from controller.openflow.shapes import Table
from emulation.live.engine import LiveEngine
from skyslice.addresses import switch_name

_FLOW = re.compile(r"duration=([\d.]+)s, table=(\d+).*?(?:hard_timeout=(\d+), )?(priority=.*)")
_GROUP = re.compile(r"group_id=(\d+),duration=([\d.]+)s")


@dataclass(frozen=True)
class Held:
    """A rule or a group in a switch. Two are equal if they do the same, whatever their cookies."""

    node: int
    #: None for a group.
    table: int | None
    #: A rule's priority, match and actions, or a group's id.
    content: str
    #: When it was written and when it will expire, on the run's clock.
    written_s: float = field(compare=False)
    expires_s: float = field(compare=False, default=math.inf)


def ofctl(run: LiveEngine, node: int, command: str) -> str:
    """What `ovs-ofctl` prints; nothing if the switch does not answer."""
    target = f"unix:{run.emulation.runtime / switch_name(node) / switch_name(node)}.mgmt"
    words = ["ovs-ofctl", "-O", "OpenFlow13", command, target]
    return subprocess.run(words, capture_output=True, text=True).stdout


def read_switches(run: LiveEngine) -> list[Held]:
    """Every rule and group of every switch that answers."""
    found = []
    for node in range(run.network.nodes):
        flows, groups = ofctl(run, node, "dump-flows"), ofctl(run, node, "dump-group-stats")
        now = run.now()
        for age_s, table, timeout_s, content in _FLOW.findall(flows):
            written_s = now - float(age_s)
            found.append(
                Held(node, int(table), content, written_s, written_s + float(timeout_s or "inf"))
            )
        found += [
            Held(node, None, id_, now - float(age_s)) for id_, age_s in _GROUP.findall(groups)
        ]
    return found


def still_needed(before: list[Held], t_s: float) -> list[Held]:
    """The fixed rules, the base entries that outlast a time, and all that those entries lead to."""
    fixed = [each for each in before if each.table not in (None, Table.BASE, Table.LABELS)]
    entries = [e for e in before if e.table == Table.BASE and t_s + 1 < e.expires_s < math.inf]
    hops = _switching(before, _numbers(r"set_field:(\d+)->mpls_label", entries), bottom=1)
    group_ids = _numbers(r"group:(\d+)", hops)
    groups = [each for each in before if each.table is None and int(each.content) in group_ids]
    detours = _switching(before, {each - GROUPS for each in group_ids}, bottom=0)
    return fixed + entries + hops + groups + detours


def count_rewritten(needed: list[Held], after: list[Held], since_s: float) -> int:
    """How many of the needed rules have been deleted, changed or written again since a time."""
    untouched = {each for each in after if each.written_s < since_s}
    return sum(each not in untouched for each in needed)


def _numbers(pattern: str, rules: list[Held]) -> set[int]:
    return {int(number) for each in rules for number in re.findall(pattern, each.content)}


def _switching(rules: list[Held], labels: set[int], bottom: int) -> list[Held]:
    pattern = rf"mpls_label=(\d+),mpls_bos={bottom}"
    return [each for each in rules if _numbers(pattern, [each]) & labels]


def usage(pid: int) -> tuple[float, int]:
    """The resident megabytes and open descriptors of a process and all that descend from it."""
    memory_mb, descriptors, family = 0.0, 0, []
    with suppress(psutil.NoSuchProcess):
        family = [first := psutil.Process(pid), *first.children(recursive=True)]
    for process in family:
        with suppress(psutil.NoSuchProcess):  # It may end while we look.
            memory_mb += process.memory_info().rss / 1e6
            descriptors += process.num_fds()
    return memory_mb, descriptors
