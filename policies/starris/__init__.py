"""A surface in a wall that both transmits and reflects (STAR-RIS), and policies that set it."""

from policies.starris.cell import Cell, check_cell
from policies.starris.problem import Answer, Channels, Rules
from policies.starris.surface import REGISTRY

__all__ = ["REGISTRY", "Answer", "Cell", "Channels", "Rules", "check_cell"]
