"""Runs those of a sweep's trials that have no outcome yet."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from skyslice.errors import InputError
from skyslice.files.writing import replacing
from workbench.engines import EngineName, Watcher
from workbench.sweeps.grid import Trial
from workbench.sweeps.outcomes import Outcome, save_outcome, saved_outcome
from workbench.sweeps.result import SweepResult
from workbench.sweeps.trials import Files, run_live, run_live_elsewhere, run_simulated
from workbench.workers import Lost, open_workers
from workbench.workers.cluster import Cluster


class SweepInterrupted(KeyboardInterrupt):
    """Ctrl-C in a sweep. `result` has the runs that had finished, which are also on disk."""

    def __init__(self, result: SweepResult) -> None:
        super().__init__()
        self.result = result


def run_sweep(
    result: SweepResult,
    workers: int | None,
    ray_address: str | None,
    advise: Callable[[list[str]], None],
    watch: Watcher | None,
) -> SweepResult:
    """Fill in a result that has only its trials, and write its tables."""
    folder, outcomes = result.runs_folder, result.outcomes
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{result.folder}: cannot write there: {error.strerror}") from None
    outcomes |= {
        each.name: saved for each in result.trials if (saved := saved_outcome(folder, each))
    }
    todo = list({each.name: each for each in result.trials if each.name not in outcomes}.values())
    if outcomes:
        advise([f"{len(todo)} runs to do; {len(outcomes)} are already done."])
    try:
        with closing(_finished(todo, folder, workers, ray_address)) as finished:
            for done, (trial, outcome) in enumerate(finished, 1):
                # In this order, so that Ctrl-C while it is being saved leaves it in the tables.
                outcomes[trial.name] = outcome
                save_outcome(folder, trial, outcome)
                if watch and watch(done / len(todo)):
                    break
    except KeyboardInterrupt:
        result.write_tables()
        raise SweepInterrupted(result) from None
    result.write_tables()
    advise(result.caveats)
    return result


def _finished(
    todo: list[Trial], folder: Path, processes: int | None, ray_address: str | None
) -> Generator[tuple[Trial, Outcome], None, None]:
    if not todo:
        return
    if todo[0].engine is not EngineName.LIVE:
        with open_workers(processes, ray_address) as workers:
            yield from _saved(todo, workers.completed(run_simulated, todo), folder)
    elif ray_address is None:
        yield from ((trial, run_live(trial, folder)) for trial in todo)
    else:
        run = partial(run_live_elsewhere, taken=[each.name for each in folder.iterdir()])
        with closing(Cluster(ray_address)) as cluster:
            yield from _saved(todo, cluster.completed_alone(run, todo), folder)


def _saved(
    todo: list[Trial], answers: Iterator[tuple[int, tuple[Outcome, Files] | Lost]], folder: Path
) -> Iterator[tuple[Trial, Outcome]]:
    """Write the files that workers send back."""
    for number, answer in answers:
        outcome, files = (Outcome(failure=answer.cause), {}) if isinstance(answer, Lost) else answer
        for path, data in files.items():
            with replacing(folder / path) as draft:
                draft.write_bytes(data)
        yield todo[number], outcome
