"""Runs one trial."""

import tempfile
import traceback
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from policies.registry import look_in
from skyslice.errors import InputError, RunError
from skyslice.network import Network
from workbench.engines import make_model, play
from workbench.sweeps.grid import Trial
from workbench.sweeps.outcomes import Outcome

LIVE_ATTEMPTS = 3
#: A live run is repeated if the machine fell behind for more than this share of it.
MOST_OVERLOADED = 0.05
#: By their paths in the sweep's folder of runs.
Files = dict[Path, bytes]
_INCOMPLETE = "part of the record is missing; the disk may be full"


def run_simulated(trial: Trial) -> tuple[Outcome, Files]:
    """Also returns the run's files if they are kept, since a worker may be on another machine."""
    look_in(trial.scenario.python_path)
    try:
        with tempfile.TemporaryDirectory(prefix="skyslice-sweep-") as scratch:
            model = make_model(trial.engine, Network(trial.scenario), trial.end_s)
            run = play(model, trial.end_s, scratch)
            if not run.summary["complete"]:
                return Outcome(failure=_INCOMPLETE), {}
            if not trial.keeps_record:
                return Outcome(run.summary), {}
            files = {Path(trial.name, name): data for name, data in _files(run.folder).items()}
            return Outcome(run.summary, record=trial.name), files
    except (InputError, RunError) as error:
        return Outcome(failure=str(error)), {}
    except Exception:  # One broken run must not cost the others.
        return Outcome(failure=traceback.format_exc(limit=-3)), {}


def run_live_elsewhere(trial: Trial, taken: Sequence[str]) -> tuple[Outcome, Files]:
    """For another machine. `taken` are the names that the sweep's folder of runs already has."""
    look_in(trial.scenario.python_path)
    with tempfile.TemporaryDirectory(prefix="skyslice-sweep-") as scratch:
        for name in taken:
            Path(scratch, name).mkdir()
        return run_live(trial, Path(scratch)), _files(Path(scratch))


def _files(folder: Path) -> Files:
    paths = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def run_live(trial: Trial, folder: Path) -> Outcome:
    """Every attempt keeps its whole folder."""
    from emulation.live.engine import LiveEngine

    for attempt in range(1, LIVE_ATTEMPTS + 1):
        names = (folder / f"{trial.name}-live{number}" for number in count(1))
        out = next(name for name in names if not name.exists())
        try:
            summary = play(
                LiveEngine(Network(trial.scenario), trial.end_s), trial.end_s, out
            ).summary
        except RunError as error:
            failure = str(error)
            continue
        if not summary["complete"]:
            failure = _INCOMPLETE
            continue
        if (share := summary.get("overloaded_share", 0)) <= MOST_OVERLOADED:
            return Outcome(summary, attempts=attempt, record=out.name)
        failure = f"the machine was overloaded for {share:.0%} of the run; lighten the traffic"
    return Outcome(failure=f"{LIVE_ATTEMPTS} attempts; in the last, {failure}", attempts=attempt)
