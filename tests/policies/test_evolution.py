from dataclasses import dataclass

import numpy as np
import pytest

from policies.evolution import Budget, evolve

TOP = np.array([3.0, -2, 0, 5])


@dataclass
class Bowl:
    """Each kind sees half of the numbers, on a scale of its own, through a noisy top."""

    kinds = ("small", "large")

    def episode(self, kind, rng):
        part, scale = (slice(2), 1e-3) if kind == "small" else (slice(2, 4), 1e3)
        top = TOP + rng.normal(0, 0.5, 4)
        return lambda numbers: -scale * np.sum((numbers - top)[part] ** 2)


@pytest.mark.parametrize("seed", range(3))
def test_finds_a_known_top_whatever_each_kinds_scale(seed):
    assert evolve(Bowl(), np.zeros(4), Budget(80, 20), seed) == pytest.approx(TOP, abs=0.5)


def test_jobs_may_run_in_any_order():
    def elsewhere(function, jobs):
        return [function(job) for job in jobs[::-1]][::-1]

    here, there = (evolve(Bowl(), np.zeros(4), Budget(3, 5), 0, each) for each in (map, elsewhere))
    assert here.tolist() == there.tolist()
