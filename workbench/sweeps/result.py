"""A sweep's results: each run's figures, their means over the seeds, and the runs' own records."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skyslice.errors import InputError, suggest
from skyslice.files.writing import replacing, write_csv
from workbench.run import Run
from workbench.sweeps.estimates import Estimates, as_number, estimates
from workbench.sweeps.grid import Point, Trial
from workbench.sweeps.outcomes import Outcome

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

#: Shown where the runs have them, unless others are named.
HEADLINES = (
    "sla_met",
    "sla_violation_rate",
    "worst_pool_violation_rate",
    "mean_resource_blocks",
    "delivered_mbps",
    "delivered_share",
    "mean_delay_ms",
)


#: The columns after the varied keys, and each row's point with its values for those columns.
_Table = tuple[list[str], list[tuple[Point, Sequence[Any]]]]


class SweepResult:
    """Each DataFrame starts with a column for each varied key."""

    def __init__(self, folder: Path, keys: Sequence[str], trials: Sequence[Trial]) -> None:
        self.folder, self.runs_folder = folder, folder.resolve() / "runs"
        self.keys, self.trials = list(keys), trials
        #: By trial name, for those that have been run.
        self.outcomes: dict[str, Outcome] = {}

    @property
    def results(self) -> "pd.DataFrame":
        """As `results.csv`: for each point and `figure`, the `mean`, `ci95_low` and `ci95_high`."""
        return self._frame(self._results_table()).astype({"ci95_low": float, "ci95_high": float})

    @property
    def runs(self) -> "pd.DataFrame":
        """As `runs.csv`: for each run, its `seed`, any `failure`, and its summary's figures."""
        return self._frame(self._runs_table())

    def intervals(self, *figures: str) -> "pd.DataFrame":
        """A row for each point, with the mean and interval of these figures or the usual ones."""
        import pandas as pd

        for figure in figures:
            self._check_figure(figure)
        results, parts = self.results.set_index(self.keys) if self.keys else self.results, {}
        for figure in figures or self.headlines:
            own = results.loc[results["figure"] == figure, ["mean", "ci95_low", "ci95_high"]]
            parts[figure] = own if self.keys else own.reset_index(drop=True)
        return pd.concat(parts, axis=1) if parts else pd.DataFrame()

    def table(self, name: str) -> "pd.DataFrame":
        """One table of every run's record, with the `seed` and the `run` of each row."""
        import pandas as pd

        names = self.runs.query("failure == ''")[[*self.keys, "seed", "run"]]
        parts = {run: self.open_run(run).table(name) for run in names["run"]}
        if not parts:
            return names
        return names.merge(pd.concat(parts, names=["run", None]).reset_index("run"), on="run")

    def open_run(self, run: str) -> Run:
        """One run, by its name in the column `run`."""
        if run not in self.outcomes:
            raise InputError(f"the sweep has no run {run!r}; {suggest(run, self.outcomes)}")
        if not (outcome := self.outcomes[run]).record:
            raise InputError(
                f"run {run} has no record; {outcome.failure or 'sweep with keep_records=True'}"
            )
        return Run(self.runs_folder / outcome.record)

    def plot(self, figure: str) -> "Figure":
        """Means and intervals: the first varied key along the axis, and a series for the others."""
        from workbench.sweeps.plots import plot

        self._check_figure(figure)
        return plot(self.keys, self.estimates, figure)

    def save_plot(self, figure: str) -> None:
        with replacing(self.folder / (re.sub(r"[^\w.-]", "_", figure) + ".png")) as draft:
            self.plot(figure).savefig(draft, dpi=120)

    @property
    def estimates(self) -> Estimates:
        """Over the runs that have finished and count."""
        summaries: dict[Point, list[dict[str, float]]] = {each.point: [] for each in self.trials}
        for trial, outcome in self._done:
            if not outcome.failure:
                summaries[trial.point].append(outcome.summary)
        return estimates(summaries)

    @property
    def figure_names(self) -> list[str]:
        return list(dict.fromkeys(key for _, outcome in self._done for key in outcome.summary))

    @property
    def headlines(self) -> list[str]:
        known = self.figure_names
        return [figure for figure in HEADLINES if figure in known]

    @property
    def failures(self) -> list[str]:
        """For each run that failed, its point and seed, and why."""
        return [
            f"({', '.join([*trial.point, f'seed {trial.scenario.seed}'])}): {outcome.failure}"
            for trial, outcome in self._done
            if outcome.failure
        ]

    @property
    def caveats(self) -> list[str]:
        """What to know before trusting the means. Usually nothing."""
        outcomes, found = [outcome for _, outcome in self._done], []
        if repeated := sum(each.attempts > 1 for each in outcomes):
            found.append(f"{repeated} runs were repeated, as runs.csv shows.")
        if fell := sum(bool(each.summary.get("policy_fallbacks")) for each in outcomes):
            found.append(
                f"In {fell} runs a policy failed and another stood in, so their figures are not "
                "its own; simulating with the same keys says why."
            )
        if failed := len(self.failures):
            found.append(f"The means leave out {failed} runs that failed; runs.csv says why.")
        return found

    def write_tables(self) -> None:
        self._write("results.csv", self._results_table())
        self._write("runs.csv", self._runs_table())

    def __repr__(self) -> str:
        return f"<sweep of {len(self._done)} runs in {self.folder}>"

    @property
    def _done(self) -> list[tuple[Trial, Outcome]]:
        return [
            (each, self.outcomes[each.name]) for each in self.trials if each.name in self.outcomes
        ]

    def _check_figure(self, figure: str) -> None:
        if figure not in (known := self.figure_names):
            raise InputError(f"no run has the figure {figure!r}; {suggest(figure, known)}")

    def _results_table(self) -> _Table:
        return ["figure", "runs", "mean", "ci95_low", "ci95_high"], [
            (point, (figure, *each))
            for point, figures in self.estimates.items()
            for figure, each in figures.items()
        ]

    def _runs_table(self) -> _Table:
        figures = self.figure_names
        return ["seed", "run", "attempts", "failure", *figures], [
            (
                trial.point,
                (
                    trial.scenario.seed,
                    trial.name,
                    each.attempts,
                    each.failure,
                    *map(each.summary.get, figures),
                ),
            )
            for trial, each in self._done
        ]

    def _frame(self, table: _Table) -> "pd.DataFrame":
        import pandas as pd

        columns, rows = table
        frame = pd.DataFrame(
            [(*point, *rest) for point, rest in rows], columns=[*self.keys, *columns]
        )
        for key in self.keys:
            if all(as_number(label) is not None for label in frame[key].unique()):
                frame[key] = pd.to_numeric(frame[key])
        return frame

    def _write(self, name: str, table: _Table) -> None:
        columns, rows = table
        cells: Iterable[Sequence[object]] = ((*map(_cell, point), *rest) for point, rest in rows)
        with (
            replacing(self.folder / name) as draft,
            draft.open("w", encoding="utf-8", newline="") as stream,
        ):
            write_csv(stream, [*self.keys, *columns], cells)


def _cell(value: str) -> object:
    """A negative number is not text that a spreadsheet must be kept from running."""
    return value if not value.startswith(("-", "+")) or as_number(value) is None else float(value)
