"""The `[[cells]]` tables: stations that serve their users through a STAR-RIS."""

from pydantic import Field

from skyslice.scenario.section import Name, Section


class CellSettings(Section):
    station: Name
    policy: Name = "optimiser"
    elements: int = Field(default=64, ge=1, le=4096)
