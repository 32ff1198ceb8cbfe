"""The allocators against an even split, and the surfaces against none."""

import json
from collections.abc import Iterator

from workbench.report.outcomes.outcome import Cost, Help, Outcome, slices_of, weigh
from workbench.run import Run

_EVEN_SPLIT, _NO_SURFACE = (
    "an even split of the pool, on the same demand",
    "the surface switched off",
)
_ALLOCATORS = """
    WITH sized AS (SELECT key AS station, value AS size FROM json_each(?))
    SELECT allocator, shadow, avg(blocks), avg(peak_blocks), avg(coalesce(size, ?2)),
        avg(violated) FILTER (WHERE NOT idle),
        avg(peak_blocks * ?3 > coalesce(size, ?2)) FILTER (WHERE NOT idle)
    FROM windows LEFT JOIN sized USING (station) GROUP BY 2, 1
"""


def slicing_outcomes(run: Run) -> Iterator[Outcome]:
    """Falling short as often as the slices' `delta` allows is no cost."""
    count, slicing = len(run.slices), run.facts["scenario"]["slicing"]
    if run.facts["engine"] == "packet":
        yield Outcome("Slicing", slicing["allocator"], "every pool", Help.NOT_SIMULATED, "", "")
    allowed = sum(each["delta"] for each in slices_of(run)) / count
    pools = json.dumps(slicing.get("pools", {})), slicing["resource_blocks"], count
    for name, shadow, blocks, peak, size, violated, evenly in run.rows(_ALLOCATORS, *pools):
        text = (
            f"{'Would have given' if shadow else 'Gave'} {count * blocks:.3g} of {size:.4g} blocks "
            f"for a peak demand of {count * peak:.3g}; "
        )
        if violated is None:
            text, found = f"{text}no slice had traffic.", Help.UNKNOWN
        else:
            text += f"it fell short in {violated:.1%} of windows, against {evenly:.1%}."
            shortfalls = Cost(max(violated, allowed), max(evenly, allowed), allowed / 2)
            found = weigh(Cost(count * blocks, size), shortfalls)
        found = Help.BASELINE if name == "static" else found
        subject = "in shadow" if shadow else "every pool"
        yield Outcome("Slicing", name, subject, found, _EVEN_SPLIT, text)


def surface_outcomes(run: Run) -> Iterator[Outcome]:
    query = (
        "SELECT avg(efficiency), avg(efficiency_without_surface), avg(unmet_users > 0) FROM cells "
        "WHERE station = ? GROUP BY station"
    )
    for cell in run.facts["scenario"]["cells"]:
        head = "Surface", cell["policy"], cell["station"]
        if run.facts["engine"] == "packet":
            yield Outcome(*head, Help.NOT_SIMULATED, "", "")
        for efficiency, without, unmet in run.rows(query, cell["station"]):
            text = (
                f"A slice's users got {efficiency:.3g} bit/s/Hz, against {without:.3g}; in "
                f"{unmet:.1%} of the slices' windows one was below its minimum."
            )
            yield Outcome(*head, weigh(Cost(-efficiency, -without)), _NO_SURFACE, text)
