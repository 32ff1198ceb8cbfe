"""What each of a run's policies did, and whether it helped, against a baseline that is named."""

from skyslice.network import Network
from workbench.report.outcomes.chains import chain_outcomes
from workbench.report.outcomes.congestion import congestion_outcomes
from workbench.report.outcomes.outcome import Help, Outcome
from workbench.report.outcomes.radio import slicing_outcomes, surface_outcomes
from workbench.report.outcomes.routing import routing_outcomes
from workbench.run import Run

__all__ = ["Help", "Outcome", "policy_outcomes"]


def policy_outcomes(run: Run, network: Network | None) -> list[Outcome]:
    """Without its `network`, some have no baseline."""
    return [
        *slicing_outcomes(run),
        *routing_outcomes(run, network),
        *congestion_outcomes(run),
        *surface_outcomes(run),
        *chain_outcomes(run, network),
    ]
