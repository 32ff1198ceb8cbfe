"""A placer: keep a chain where it is for as long as that is among the best few satellites."""

from policies.chaining.problem import Problem

GOOD_ENOUGH = 8


class StayPut:
    def place(self, problem: Problem) -> list[list[int]]:
        """For each chain, a satellite for each function. Candidates come least detour first."""
        placed = []
        for chain, candidates in zip(problem.chains, problem.candidates, strict=True):
            stays = chain.current and set(chain.current) <= set(candidates[:GOOD_ENOUGH])
            placed.append(list(chain.current) if stays else [candidates[0]] * len(chain.cycles))
        return placed
