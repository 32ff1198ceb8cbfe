import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from policies.starris import REGISTRY, Channels, Rules
from policies.starris.powers import share_out
from policies.starris.scene import Scene, estimate, scatter
from policies.starris.surface import check_answer
from skyslice.scenario.cells import SurfaceSettings

HARDWARE = [
    Rules(),
    Rules(coupled_phases=True),
    Rules(phase_bits=1),
    Rules(phase_bits=2, coupled_phases=True),
    Rules("mode-switching"),
    Rules("mode-switching", phase_bits=2),
    Rules("time-switching"),
    Rules("time-switching", phase_bits=1),
]


def solve(channels, rules=HARDWARE[0], policy="optimiser"):
    return check_answer(REGISTRY.create(policy).configure(channels, rules), channels, rules)


def gaussian(seed, indoor, elements, antennas=2, snr_db=10, direct=0.5):
    rng, users, size = np.random.default_rng(seed), len(indoor), 10 ** (snr_db / 20)
    return Channels(
        size * scatter(rng, (elements, antennas)),
        scatter(rng, (users, elements)),
        size * direct * scatter(rng, (users, antennas)),
        np.array(indoor, bool),
    )


def reference(count, **scene):
    batch = Scene(SurfaceSettings(**scene)).draw(np.random.default_rng(5), count)
    return [batch[index] for index in range(count)]


any_channels = st.builds(
    gaussian,
    st.integers(0, 10**6),
    st.lists(st.booleans(), min_size=1, max_size=5),
    st.integers(1, 40),
    st.integers(1, 4),
    st.floats(-120, 60),
    st.sampled_from([0, 0.5, 30]),
)


@settings(max_examples=300)
@given(any_channels, st.sampled_from(HARDWARE), st.sampled_from([0, 0.3, 4, 30]), st.booleans())
def test_answers_are_lawful_and_under_the_bound(channels, hardware, owed, blurred):
    rules = replace(hardware, min_rates=owed, csi_error=0.1 * blurred)
    best = solve(channels, rules)
    for policy in ("optimiser", "ppo", "random", "reflect-only"):
        answer = solve(channels, rules, policy)
        time = answer.transmit_time
        shares = (1, 1) if time is None else (time, 1 - time)
        if time is None or policy != "reflect-only":
            energy = shares[0] * abs(answer.transmit) ** 2 + shares[1] * abs(answer.reflect) ** 2
            assert energy == pytest.approx(1, abs=1e-9)
        assert answer.powers.min() >= 0
        assert answer.powers.sum() <= 1 + 1e-12
        rates = answer.rates(channels)
        assert set(np.flatnonzero(rules.short(rates))) <= set(answer.unmet)
        if best.unmet or not answer.unmet:
            assert rates.sum() <= best.bound
        if answer.bound is not None:
            assert rates.sum() <= answer.bound < np.inf


def brute_force(channels, rules):
    """The best sum rate of two users over a grid of every surface, power split and time share."""
    elements = len(channels.incident)
    levels = 2**rules.phase_bits if rules.phase_bits else 12
    phases = np.exp(2j * np.pi * np.arange(levels) / levels)
    splits = [0, np.pi / 2] if rules.mode == "mode-switching" else np.linspace(0, np.pi / 2, 7)
    sizes = [(np.sin(each), np.cos(each)) for each in splits]
    times = np.ones((1, 2))
    if rules.mode == "time-switching":
        sizes, share = [(1, 1)], np.linspace(1e-6, 1 - 1e-6, 41)[:, None]
        times = np.where(channels.indoor, share, 1 - share)
    pairs = np.array([(a * t, b * r) for a, b in sizes for t in phases for r in phases])
    if rules.coupled_phases:
        pairs = pairs[abs((pairs[:, 0] * pairs[:, 1].conj()).real) < 1e-9]
    pairs = np.unique(pairs.round(12) + 0, axis=0)
    surfaces = pairs[np.indices([len(pairs)] * elements).reshape(elements, -1).T]
    gains = channels.gains(surfaces[..., 0], surfaces[..., 1])
    # Only a surface that no other beats for both users can be the best.
    gains = gains[np.argsort(-gains[:, 0])]
    gains = gains[gains[:, 1] >= np.maximum.accumulate(gains[:, 1])]
    first = np.linspace(0, 1, 201)
    snr = gains[:, None, None] * np.stack([first, 1 - first], axis=-1)[:, None]
    rates = times * np.log2(1 + snr / times)
    return np.where((rates >= rules.min_rates).all(axis=-1), rates.sum(axis=-1), -1).max()


@pytest.mark.parametrize("hardware", HARDWARE, ids=str)
def test_tiny_cases_match_brute_force(hardware):
    exact = hardware.phase_bits and hardware.mode != "energy-splitting"
    cases = itertools.product(range(2), ([0, 1], [0, 0]), (-5, 10), (False, True))
    for seed, (_, indoor, snr_db, owed) in enumerate(cases):
        channels = gaussian(seed, indoor, 4 if exact else 2, snr_db=snr_db)
        rules = replace(hardware, min_rates=owed * (0.3 if snr_db < 0 else 2.5))
        best, answer = brute_force(channels, rules), solve(channels, rules)
        if best >= 0:
            assert not answer.unmet
            assert best * 0.999 <= answer.rates(channels).sum() <= best * 1.04
            assert best <= answer.bound


def test_one_user_and_one_antenna_get_every_path_in_phase():
    channels = gaussian(1, [1], 100, antennas=1)
    amplitude = abs(channels.onward[0] * channels.incident[:, 0]).sum() + abs(channels.direct[0, 0])
    answer = solve(channels)
    assert answer.rates(channels)[0] == pytest.approx(np.log2(1 + amplitude**2))
    assert answer.bound == pytest.approx(np.log2(1 + amplitude**2))


@given(st.integers(0, 1000))
def test_water_filling_agrees_with_a_general_solver(seed):
    rng = np.random.default_rng(seed)
    gains, times = 10 ** rng.uniform(-1, 2, 5), rng.uniform(0.2, 1, 5)
    floors = rng.uniform(0, 0.2, 5) * rng.integers(2, size=5)

    def loss(powers):
        return -np.sum(times * np.log1p(powers * gains / times))

    budget = {"type": "eq", "fun": lambda powers: powers.sum() - 1}
    limits = [(floor, 1) for floor in floors]
    best = minimize(loss, np.full(5, 0.2), bounds=limits, constraints=budget, tol=1e-12)
    powers, unmet = share_out(gains, times, floors * gains / times)
    assert not unmet
    assert powers == pytest.approx(best.x, abs=1e-4)


def test_when_not_all_can_be_served_the_cheapest_are_and_the_rest_share():
    powers, unmet = share_out(np.array([1, 10, 0.5, 5, 0]), np.ones(5), np.ones(5))
    assert unmet == (0, 2, 4)
    assert powers == pytest.approx([0.7 / 3, 0.1, 1.4 / 3, 0.2, 0])


def test_the_surface_turns_towards_a_user_that_is_owed_more():
    shares_of_bound = []
    for channels in reference(20):
        free = solve(channels)
        # More than that user could get from all of the power, with the surface left as it is.
        owed = np.log2(1 + channels.gains(free.transmit, free.reflect)) * [0, 0, 0, 1.01]
        answer = solve(channels, Rules(min_rates=owed))
        assert not answer.unmet
        assert answer.rates(channels)[3] == pytest.approx(owed[3])
        assert answer.rates(channels).sum() < free.rates(channels).sum()
        shares_of_bound.append(answer.rates(channels).sum() / answer.bound)
    assert np.mean(shares_of_bound) > 0.9


def test_a_hopeless_user_is_named_and_the_others_are_still_served():
    channels = reference(1)[0]
    answer = solve(channels, Rules(min_rates=np.array([5, 25, 5, 5])))
    assert answer.unmet == (1,)
    assert answer.rates(channels)[[0, 2, 3]].min() >= 5 - 1e-9


@pytest.mark.thorough
def test_margins_keep_minimum_rates_under_channel_error():
    rng, kept = np.random.default_rng(0), {0.0: [], 0.2: []}
    for channels in reference(800):
        known = estimate(channels, 0.2, rng)
        owed = (solve(known).rates(known) + 0.5) * [0, 0, 1, 0]
        for error, outcomes in kept.items():
            answer = solve(known, Rules(min_rates=owed, csi_error=error))
            assert not answer.unmet
            outcomes.append(answer.rates(channels)[2] >= owed[2])
    assert np.mean(kept[0.2]) > 0.9
    assert np.mean(kept[0.0]) < 0.7


@pytest.mark.parametrize("dead", ["incident", "onward", "direct", "antenna", "element"])
@pytest.mark.parametrize("rules", HARDWARE[::2], ids=str)
def test_links_may_be_zero(dead, rules):
    channels = gaussian(3, [0, 1], 64, direct=0)
    parts = {"antenna": channels.incident[:, 0], "element": channels.incident[0]}
    (parts | vars(channels))[dead][:] = 0
    answer = solve(channels, rules)
    rate = answer.rates(channels).sum()
    assert 0.8 * answer.bound - 1e-9 <= rate <= answer.bound
    assert (rate == 0) == (dead in ("incident", "onward"))


@pytest.mark.parametrize("elements", [16, 64, 256])
def test_the_answer_is_near_its_bound(elements):
    pairs = [(solve(each), each) for each in reference(30, elements=elements)]
    assert np.mean([answer.rates(each).sum() / answer.bound for answer, each in pairs]) > 0.98


def test_lesser_hardware_and_simpler_policies_fall_in_order():
    draws = reference(40)

    def mean(*how):
        return np.mean([solve(each, *how).rates(each).sum() for each in draws])

    ideal = mean()
    assert 0.98 * ideal < mean(Rules(coupled_phases=True)) < ideal
    assert 0.96 * ideal < mean(Rules(phase_bits=2)) < mean(Rules(phase_bits=3)) < ideal
    off, random, mirror = (mean(Rules(), name) for name in ("off", "random", "reflect-only"))
    assert off < random < mirror < mean(Rules("mode-switching")) < ideal
    assert not solve(draws[0], Rules(), "reflect-only").transmit.any()
