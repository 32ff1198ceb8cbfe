import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from policies.slicing import make_allocator
from policies.slicing.env import play
from policies.slicing.paper_env import PaperEnv
from policies.slicing.projectron import correct, score

PROFILE = np.trim_zeros(np.exp(-(np.arange(40.0) ** 2)))


@pytest.mark.parametrize("capacity", [200, 8])
def test_the_projectron_matches_dense_kernel_algebra(capacity):
    rng, size = np.random.default_rng(0), 0
    support, inverse = np.zeros((capacity, 3)), np.zeros((capacity, capacity))
    for _ in range(150):
        label = rng.choice([-1.0, 1.0])
        size = correct(support, inverse, size, 2 * rng.random(1), rng.integers(4), label, PROFILE)
    assert 4 < size < 30
    alpha, points = support[:size, 0], support[:size, 1:]
    gram = rbf_kernel(points, gamma=1)
    np.testing.assert_allclose(inverse[:size, :size] @ gram, np.eye(size), atol=1e-6)
    scores = np.empty(6)
    score(support, size, np.array([0.7]), PROFILE, scores)
    expected = rbf_kernel([[level, 0.7] for level in range(6)], points, gamma=1) @ alpha
    np.testing.assert_allclose(scores, expected, atol=1e-9)


def test_it_lands_where_the_paper_says():
    runs, sizes = [], []
    for seed in range(8):
        allocator = make_allocator("mbrl", slices=5, budget=200)
        runs.append(play(allocator, PaperEnv(area_share=False), seed))
        sizes.append(allocator.policy.support_sizes)
    assert runs[0].blocks[0].tolist() == [40] * 5
    assert 85 <= np.mean([run.mean_blocks for run in runs]) <= 105
    assert np.mean([run.violated for run in runs]) <= 0.01
    assert np.mean(sizes) <= 40


def test_it_learns_from_the_blocks_returned_not_those_it_wished_for():
    allocator = make_allocator("mbrl", slices=1, budget=200)
    assert allocator.allocate([5], ceiling=[10]) == 10
    allocator.learn([False], [0])
    assert allocator.allocate([5]) <= 10


@pytest.mark.parametrize(("slices", "budget", "demand"), [(50, 2000, 900), (2, 10**6, 123_456)])
def test_a_slice_can_reach_any_part_of_a_large_pool(slices, budget, demand):
    allocator = make_allocator("mbrl", slices=slices, budget=budget)
    peak = np.array([demand] + [0] * (slices - 1))
    met = []
    for _ in range(400):
        blocks = allocator.allocate(peak)
        allocator.learn(peak > blocks, peak)
        met.append(blocks[0] >= demand)
    assert all(met[-50:])
