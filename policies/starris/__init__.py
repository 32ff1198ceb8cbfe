"""A surface in a wall that both transmits and reflects (STAR-RIS), and policies that set it."""

import gymnasium

from policies.starris.cell import Cell, check_cell
from policies.starris.problem import Answer, Channels, Rules
from policies.starris.surface import REGISTRY

__all__ = ["REGISTRY", "Answer", "Cell", "Channels", "Rules", "check_cell"]

gymnasium.register("skyslice/StarRis-v0", entry_point="policies.starris.env:StarRisEnv")
