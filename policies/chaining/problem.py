"""A placement problem: what a placer is given, and how its answer is checked and judged."""

import operator
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from policies.chaining.chain import Chain, Decision, Delay, Leg
from policies.chaining.costs import Tables, total_cost
from policies.chaining.shares import Shares, split
from policies.chaining.substrate import Substrate
from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError


class Problem:
    """Minimise rate-weighted mean delay, with `migration_s` added for each function moved."""

    def __init__(
        self, substrate: Substrate, chains: Sequence[Chain], migration_s: float = 0.0
    ) -> None:
        self.substrate, self.chains, self.migration_s = substrate, tuple(chains), migration_s
        sizes = np.array([len(chain.cycles) for chain in chains])
        first = np.concatenate([[0], np.cumsum(sizes)])
        #: For each chain, its functions' part of a placement.
        self.spans = [slice(start, stop) for start, stop in pairwise(first.tolist())]
        #: The chain of each function and of each stage, and the stage of each function.
        self.function_chain = np.repeat(np.arange(len(chains)), sizes)
        self.stage_chain = np.repeat(np.arange(len(chains)), 2 * sizes + 2)
        self.function_stage = 2 * (np.arange(first[-1]) + self.function_chain) + 2
        #: A bound on how many shares any placement has.
        self.most_shares = int(first[-1] + (first[-1] + len(chains)) * substrate.longest_path)

        source = np.array([substrate.terminal[chain.source] for chain in chains])
        destination = np.array([substrate.terminal[chain.destination] for chain in chains])
        ranked, choices = self._rank_hosts(source, destination)
        #: For each chain, the nodes that may run its functions, least detour first.
        self.candidates = [
            substrate.hosts[row[:count]].tolist()
            for row, count in zip(ranked, choices, strict=True)
        ]
        current = np.full(first[-1], -1)
        for chain, span, nodes in zip(chains, self.spans, self.candidates, strict=True):
            if len(chain.current) == len(chain.cycles):
                current[span] = [substrate.terminal[n] if n in nodes else -1 for n in chain.current]
        rate_pps = np.array([chain.rate_pps for chain in chains], dtype=float)
        function_pps = rate_pps[self.function_chain]
        self.tables = Tables(
            capacity=substrate.capacity,
            head=substrate.head,
            carrier=substrate.carrier,
            node=substrate.nodes,
            delay_s=substrate.delay_s,
            toward=substrate.toward,
            first=first,
            source=source,
            destination=destination,
            rate_pps=rate_pps,
            rate_bps=rate_pps * [chain.packet_bits for chain in chains],
            ranked=ranked,
            choices=choices,
            demand=function_pps * np.concatenate([chain.cycles for chain in chains]),
            current=current,
            charge=np.where(current >= 0, function_pps * migration_s, 0.0),
        )

    def _rank_hosts(self, source: Ints, destination: Ints) -> tuple[Ints, Ints]:
        """A chain keeps to the hosts that its best one can reach, so that every leg has a way."""
        delay_s = self.substrate.delay_s[:, : len(self.substrate.hosts)]
        through_s = delay_s[source] + delay_s[destination]
        through_s[np.isinf(delay_s[through_s.argmin(axis=1)])] = np.inf
        choices = np.isfinite(through_s).sum(axis=1)
        for chain, count in zip(self.chains, choices, strict=True):
            if self.substrate.graph.roles.is_satellite(chain.source):
                raise InputError(f"chain {chain.name!r} has no fronthaul; start it at a station")
            if not count:
                raise InputError(f"chain {chain.name!r}: no host can reach both of its ends")
        return np.ascontiguousarray(np.lexsort((delay_s[source], through_s.round(9)))), choices

    def at_rates(self, rate_pps: Floats) -> "Problem":
        """The same problem with other arrival rates."""
        rates = zip(self.chains, rate_pps.tolist(), strict=True)
        chains = [replace(chain, rate_pps=rate) for chain, rate in rates]
        return Problem(self.substrate, chains, self.migration_s)

    def preferring(self, place: Ints) -> "Problem":
        """The same problem, except that each chain ranks its hosts in this placement first."""
        ranked = self.tables.ranked.copy()
        for row, span in zip(ranked, self.spans, strict=True):
            row[:] = row[np.argsort(~np.isin(row, place[span]), kind="stable")]
        other = copy(self)
        other.tables = self.tables._replace(ranked=ranked)
        return other

    def decide(self, answer: Any) -> Decision:
        """Check a placer's answer: a `Decision`, or for each chain a node for each function."""
        if isinstance(answer, Decision):
            place, hosts = np.asarray(answer.place), np.arange(len(self.substrate.hosts))
            if place.shape != self.function_chain.shape or not np.isin(place, hosts).all():
                raise InputError("a Decision needs a place among the hosts for every function")
            checked = self.decide(self.nodes(place.astype(int)))
            claims = None if answer.claims is None else np.array(answer.claims, dtype=float)
            if claims is not None and not (
                claims.shape == self.stage_chain.shape
                and (np.isfinite(claims) & (claims > 0)).all()
            ):
                raise InputError(f"a Decision needs {len(self.stage_chain)} positive claims")
            return Decision(checked.place, claims, answer.fallback)
        try:
            rows = [[operator.index(node) for node in row] for row in answer]
        except TypeError:
            raise InputError(f"return a list of nodes for each chain, not {answer!r:.60}") from None
        sizes, given = [len(chain.cycles) for chain in self.chains], [len(row) for row in rows]
        if given != sizes:
            raise InputError(f"the chains need {sizes} nodes, and were given {given}")
        for chain, row, candidates in zip(self.chains, rows, self.candidates, strict=True):
            if strangers := set(row).difference(candidates):
                raise InputError(
                    f"node {min(strangers)} cannot host chain {chain.name!r}; "
                    "choose from problem.candidates"
                )
        return Decision(np.array([self.substrate.terminal[node] for row in rows for node in row]))

    def nodes(self, place: Ints) -> list[tuple[int, ...]]:
        """For each chain, the node of each function."""
        return [tuple(self.substrate.hosts[place[span]].tolist()) for span in self.spans]

    def empty_use(self) -> Floats:
        return np.zeros((len(self.tables.capacity), 2))

    def cost(self, place: Ints) -> float:
        """The objective in seconds, with the best shares. Huge but finite for an overload."""
        return total_cost(self.tables, self.empty_use(), place) / self.tables.rate_pps.sum()

    def settle(self, place: Ints) -> Ints:
        """The same placement, except that chains stay where they are unless moving pays."""
        current = self.tables.current
        stayed = np.where(current >= 0, current, place)
        cost = self.cost(place)
        for span in self.spans:
            trial = place.copy()
            trial[span] = stayed[span]
            if (trial != place).any() and (trial_cost := self.cost(trial)) <= cost:
                place, cost = trial, trial_cost
        return stayed if self.cost(stayed) <= cost else place

    def claims(self, decision: Decision) -> Floats:
        """The decision's own claims, or else the best ones."""
        if decision.claims is not None:
            return decision.claims
        demand = self.tables.rate_bps[self.stage_chain]
        demand[self.function_stage] = self.tables.demand
        return np.sqrt(demand)

    def shares(self, decision: Decision) -> Shares:
        return split(self.tables, decision.place, self.claims(decision), self.most_shares)

    def utilisation(self, decision: Decision) -> Floats:
        """Each resource's load over its capacity."""
        shares, capacity = self.shares(decision), self.tables.capacity
        return np.bincount(shares.resource, shares.demand, len(capacity)) / capacity

    def fits(self, decision: Decision) -> bool:
        return bool(self.utilisation(decision).max() < 1)

    def explain(self, decision: Decision) -> list[Delay]:
        """Each chain's delay. Every share is an M/M/1 queue, which takes 1/(μ − λ)."""
        tables, trees = self.tables, self.substrate.trees
        stage, _, demand, share = self.shares(decision)
        with np.errstate(divide="ignore"):
            sojourn_s = (
                demand / tables.rate_pps[self.stage_chain[stage]] / np.maximum(share - demand, 0)
            )
        stage_s = np.bincount(stage, sojourn_s, len(self.stage_chain))
        cpu_hz = share[np.searchsorted(stage, self.function_stage)]
        delays = []
        for chain, span in enumerate(self.spans):
            fronthaul_s, *own_s = stage_s[self.stage_chain == chain].tolist()
            stops = [tables.source[chain], *decision.place[span], tables.destination[chain]]
            legs = tuple(
                Leg(
                    path=trees.path(end, int(tables.node[start])),
                    propagation_s=float(tables.delay_s[start, end]),
                    link_s=own_s[2 * leg],
                    fronthaul_s=0.0 if leg else fronthaul_s,
                )
                for leg, (start, end) in enumerate(pairwise(stops))
            )
            direct_s = float(tables.delay_s[stops[0], stops[-1]])
            delays.append(Delay(legs, tuple(own_s[1::2]), tuple(cpu_hz[span].tolist()), direct_s))
        return delays

    def delay_s(self, decision: Decision) -> float:
        """Rate-weighted mean delay, without the migration charge. Infinite for an overload."""
        totals = [delay.total_s for delay in self.explain(decision)]
        return float(np.average(totals, weights=self.tables.rate_pps))
