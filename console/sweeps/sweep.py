"""Runs a sweep's trials that have no result yet, and shows what all of them say."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.table import Table
from rich.text import Text

from console.notes import plain_console
from console.progress_bar import progress_bar
from console.sweeps.grid import Trial
from console.sweeps.plots import plot
from console.sweeps.results import Estimate, Estimates, write_tables
from console.sweeps.trials import Outcome, run_live, run_simulated, save_outcome, saved_outcome
from console.sweeps.workers import Lost, open_workers
from skyslice.errors import InputError, RunError, suggest

#: Shown and plotted, where the runs have them, unless `--figure` names others.
HEADLINES = (
    "sla_met",
    "sla_violation_rate",
    "worst_pool_violation_rate",
    "mean_resource_blocks",
    "delivered_mbps",
    "delivered_share",
    "mean_delay_ms",
)


class Sweep:
    def __init__(self, folder: Path, keys: Sequence[str], trials: Sequence[Trial]) -> None:
        self._folder, self._runs = folder, folder / "runs"
        self._keys, self._trials = keys, trials
        self._console = plain_console()
        try:
            self._runs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--out {folder}: cannot write there: {error.strerror}") from None
        saved = ((trial.name, saved_outcome(self._runs, trial)) for trial in trials)
        self._outcomes = {name: outcome for name, outcome in saved if outcome}

    def run(self, processes: int | None, ray_address: str | None) -> None:
        todo = list({t.name: t for t in self._trials if t.name not in self._outcomes}.values())
        self._console.print(f"{len(todo)} runs to do; {len(self._outcomes)} are already done.")
        if not todo:
            return
        with progress_bar("Sweeping", len(todo)) as show:
            for done, (trial, outcome) in enumerate(self._finish(todo, processes, ray_address), 1):
                # In this order, so that Ctrl-C while it is being saved leaves it in the tables.
                self._outcomes[trial.name] = outcome
                save_outcome(self._runs, trial, outcome)
                show(done)

    def report(self, figures: Sequence[str]) -> None:
        """Write the tables and plots of the runs so far. Raises if any of them failed."""
        found = write_tables(self._folder, self._keys, self._trials, self._outcomes)
        known = {figure for each in found.values() for figure in each}
        shown = [figure for figure in figures or HEADLINES if figure in known]
        for figure in shown:
            plot(self._folder, self._keys, found, figure)
        self._console.print(self._table(found, shown))
        self._explain_sameness(found, shown)
        runs = [(t, self._outcomes[t.name]) for t in self._trials if t.name in self._outcomes]
        if repeated := sum(outcome.attempts > 1 for _, outcome in runs):
            self._console.print(f"{repeated} runs were repeated, as runs.csv shows.")
        if fell := sum(bool(outcome.summary.get("policy_fallbacks")) for _, outcome in runs):
            self._console.print(
                f"In {fell} runs a policy failed and another stood in, so their figures are not "
                "its own; skyslice simulate with the same keys says why."
            )
        self._console.print(f"Results are in {self._folder / 'results.csv'}")
        if failed := [(trial, outcome) for trial, outcome in runs if outcome.failure]:
            trial, outcome = failed[0]
            raise RunError(
                f"{len(failed)} runs failed and are left out; the same command tries them again. "
                f"The first ({', '.join([*trial.point, f'seed {trial.scenario.seed}'])}): "
                f"{outcome.failure}"
            )
        for figure in (each for each in figures if known and each not in known):
            raise InputError(f"--figure {figure}: no run has it; {suggest(figure, known)}")

    def _finish(
        self, todo: list[Trial], processes: int | None, ray_address: str | None
    ) -> Iterator[tuple[Trial, Outcome]]:
        if todo[0].engine is None:
            yield from ((trial, run_live(trial, self._runs)) for trial in todo)
            return
        with open_workers(processes, ray_address) as workers:
            for number, result in workers.completed(run_simulated, todo):
                yield (
                    todo[number],
                    Outcome(failure=result.cause) if isinstance(result, Lost) else result,
                )

    def _explain_sameness(self, found: Estimates, figures: Sequence[str]) -> None:
        repeated = {
            (point, figure): each
            for point, own in found.items()
            for figure, each in own.items()
            if each.runs > 1
        }
        same = [figure for (_, figure), each in repeated.items() if each.high is None]
        if not set(same).isdisjoint(figures):
            self._console.print("* Every seed gave this same value, so it has no interval.")
        if same and len(same) == len(repeated):
            self._console.print(
                "The seeds changed nothing: they draw random traffic, faults and channels, and "
                "this scenario has none. To sample the orbits, use --vary start=DATE,DATE."
            )

    def _table(self, found: Estimates, figures: Sequence[str]) -> Table:
        table = Table(box=None, caption="mean ± its 95% confidence interval")
        for title in (*self._keys, "runs", *figures):
            table.add_column(Text(title), overflow="fold")
        for point, own in found.items():
            runs = max((each.runs for each in own.values()), default=0)
            table.add_row(*map(Text, point), str(runs), *(_written(own.get(f)) for f in figures))
        return table


def _written(estimate: Estimate | None) -> str:
    if estimate is None:
        return "–"
    if estimate.high is None:
        return f"{estimate.mean:.4g}{' *' if estimate.runs > 1 else ''}"
    return f"{estimate.mean:.4g} ± {estimate.high - estimate.mean:.2g}"
