"""The flows that a scenario's traffic makes. A seed gives the same flows in every engine."""

from skyslice.workload.flow import Flow
from skyslice.workload.merged import flows

__all__ = ["Flow", "flows"]
