"""Congestion control: QLCC's table and sender, a packet simulator, and the classic algorithms."""

import gymnasium

from policies.registry import Registry

#: A policy here fills QLCC's table: it names an action for each state.
REGISTRY = Registry(
    "congestion",
    {
        "qlcc": "policies.congestion.tables:Learned",
        "threshold": "policies.congestion.tables:Threshold",
    },
    {"action": ("state",)},
)

gymnasium.register("skyslice/Congestion-v0", "policies.congestion.env:CongestionEnv")
