"""Random problems on the SNDlib backbones, and TACA's runs on them."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import topohub

from policies.chaining.chain import Decision
from policies.chaining.exact import Exact
from policies.chaining.instances import random_problem
from policies.chaining.least_loaded import LeastLoaded
from policies.chaining.problem import Problem
from policies.chaining.search import Search
from policies.chaining.taca import Taca
from skyslice.arrays import Floats

#: Chains and hosts.
SIZES = {"abilene": (3, 4), "germany50": (20, 10)}
STEPS, BLOCK = 8000, 100
#: The target task's arrivals over the source task's.
GROWTH = 1.5
NEAR = 1.2


def draw(name: str, count: int, seed: int, duplex: bool = False) -> list[Problem]:
    topology = nx.node_link_graph(topohub.get(f"sndlib/{name}"), edges="edges")
    rng = np.random.default_rng([seed, *SIZES[name]])
    return [random_problem(topology, *SIZES[name], rng, duplex=duplex) for _ in range(count)]


def learners(problem: Problem, rng: np.random.Generator) -> dict[str, Taca]:
    """Two learners that have not seen the problem; one has a source, trained at a lower load."""
    source = Taca(problem.at_rates(problem.tables.rate_pps / GROWTH), rng)
    source.learn(STEPS)
    return {"transfer": Taca(problem, rng, source.policy), "scratch": Taca(problem, rng)}


def against_optimum(problems: list[Problem], seed: int) -> dict[str, float]:
    """Each placer's delay over the optimum, on the same problems.

    Only placements are compared: TACA's gets the best shares, as those of the others do.
    """
    rng = np.random.default_rng(seed)
    ratios: dict[str, list[float]] = {"search": [], "taca": [], "least_loaded": []}
    for problem in problems:
        learner = learners(problem, rng)["transfer"]
        learner.learn(STEPS)
        decisions = {
            "search": Search(seed).place(problem),
            "taca": Decision(learner.decide().place),
            "least_loaded": LeastLoaded().place(problem),
        }
        optimum_s = problem.delay_s(Exact().place(problem))
        for name, decision in decisions.items():
            ratios[name].append(problem.delay_s(decision) / optimum_s)
    figures = {}
    for name, each in ratios.items():
        figures[f"{name}_placement_vs_optimum"] = float(np.median(each))
        figures[f"{name}_optimal_share"] = float(np.isclose(each, 1, rtol=1e-6).mean())
        figures[f"{name}_overloaded_share"] = float(np.isinf(each).mean())
    return figures


@dataclass(frozen=True)
class Runs:
    """Delays over the optimum, a row for each case."""

    #: The median in each block of steps while learning, with exploration and backlog.
    curves: Floats
    #: The mean action's after learning, with the actor's own shares.
    final: Floats

    @property
    def steps(self) -> Floats:
        """Until the end of the first block near the optimum; all the steps, if there is none."""
        near = self.curves <= NEAR
        return np.where(near.any(axis=1), BLOCK * (near.argmax(axis=1) + 1), STEPS)

    @property
    def settled_steps(self) -> Floats:
        """The same, but until it is near the optimum for good."""
        stays = np.logical_and.accumulate(self.curves[:, ::-1] <= NEAR, axis=1).sum(axis=1)
        return np.minimum(STEPS - BLOCK * (stays - 1), STEPS)


def converge(problems: list[Problem], seed: int) -> dict[str, Runs]:
    rng = np.random.default_rng(seed)
    rows: dict[str, list[Floats]] = {"transfer": [], "scratch": []}
    for problem in problems:
        optimum_s = problem.delay_s(Exact().place(problem))
        for name, learner in learners(problem, rng).items():
            curve_s = np.median(learner.learn(STEPS).reshape(-1, BLOCK), axis=1)
            rows[name].append(np.append(curve_s, problem.delay_s(learner.decide())) / optimum_s)
    return {name: Runs(np.array(row)[:, :-1], np.array(row)[:, -1]) for name, row in rows.items()}


def transfer_figures(runs: dict[str, Runs]) -> dict[str, float]:
    transfer, scratch = runs["transfer"], runs["scratch"]
    return {
        "taca_vs_optimum": np.median(transfer.final),
        "taca_scratch_vs_optimum": np.median(scratch.final),
        "taca_exploring_vs_optimum": np.median(transfer.curves[:, -1]),
        "taca_overloaded_cases": np.isinf(transfer.final).sum(),
        "transfer_speedup": np.median(scratch.steps) / np.median(transfer.steps),
        "transfer_settled_speedup": (
            np.median(scratch.settled_steps) / np.median(transfer.settled_steps)
        ),
        "transfer_steps": np.median(transfer.steps),
        "scratch_steps": np.median(scratch.steps),
        "transfer_cases_near_at_once": (transfer.steps == BLOCK).sum(),
        "transfer_cases_never_near": (transfer.curves.min(axis=1) > NEAR).sum(),
        "scratch_cases_never_near": (scratch.curves.min(axis=1) > NEAR).sum(),
        "transfer_hurt_cases": (transfer.final > 1.01 * scratch.final).sum(),
    }
