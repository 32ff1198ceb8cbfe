"""Which congestion controls a scenario asks for."""

from skyslice.scenario import Scenario
from skyslice.scenario.traffic import FlowList
from skyslice.workload.lists import listed_congestion


def congestion_controls(scenario: Scenario) -> set[str]:
    """Those that its slices, its traffic and its flow lists name."""
    places = [*scenario.slices, *(traffic for each in scenario.slices for traffic in each.traffic)]
    lists = (listed_congestion(each) for each in scenario.workloads if isinstance(each, FlowList))
    return {name for place in places if (name := getattr(place, "congestion", None))}.union(*lists)
