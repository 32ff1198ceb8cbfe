"""Congestion control: QLCC's table and sender, a packet simulator, and the classic algorithms."""

from policies.registry import Registry
from skyslice.scenario import Scenario
from skyslice.workload.congestion import congestion_controls

#: A policy here fills QLCC's table: it names an action for each state.
REGISTRY = Registry(
    "congestion",
    {
        "qlcc": "policies.congestion.tables:Learned",
        "threshold": "policies.congestion.tables:tuned_threshold",
    },
    {"action": ("state",)},
)


def qlcc_names(scenario: Scenario) -> set[str]:
    """Those of its congestion controls that are tables for QLCC. The rest are the kernel's own."""
    return {
        name
        for name in congestion_controls(scenario)
        if name in REGISTRY.builtin or name in scenario.policies or ":" in name
    }
