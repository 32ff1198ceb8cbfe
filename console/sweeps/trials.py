"""Runs one trial, and keeps its outcome so that a sweep can resume."""

import json
import tempfile
import time
import traceback
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from console.sweeps.grid import Trial
from policies.registry import look_in
from skyslice.errors import InputError, RunError
from skyslice.files import replacing
from skyslice.network import Network
from skyslice.record.summary import read_summary

FORMAT = 1
LIVE_ATTEMPTS = 3
#: A live run is repeated if the machine fell behind for more than this share of it.
MOST_OVERLOADED = 0.05
_INCOMPLETE = "part of the record is missing; the disk may be full"


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, float] = field(default_factory=dict)
    #: Why the run does not count, if it does not.
    failure: str = ""
    attempts: int = 1


def run_simulated(trial: Trial) -> Outcome:
    """Only the summary is kept: `simulate` with the same keys and seed gives the record again."""
    from console.simulation import simulate

    assert trial.engine
    look_in(trial.scenario.python_path)
    try:
        with tempfile.TemporaryDirectory(prefix="skyslice-sweep-") as scratch:
            network = Network(trial.scenario)
            summary = read_summary(simulate(network, trial.duration_s, Path(scratch), trial.engine))
            return Outcome(summary) if summary["complete"] else Outcome(failure=_INCOMPLETE)
    except (InputError, RunError) as error:
        return Outcome(failure=str(error))
    except Exception:  # One broken run must not cost the others.
        return Outcome(failure=traceback.format_exc(limit=-3))


def run_live(trial: Trial, folder: Path) -> Outcome:
    """Every attempt keeps its whole folder."""
    from console.live import live_run

    for attempt in range(1, LIVE_ATTEMPTS + 1):
        names = (folder / f"{trial.name}-live{number}" for number in count(1))
        out = next(name for name in names if not name.exists())
        try:
            with live_run(Network(trial.scenario), out, trial.duration_s) as run:
                while run.running():
                    time.sleep(0.1)
        except RunError as error:
            failure = str(error)
            continue
        if not (summary := read_summary(out))["complete"]:
            failure = _INCOMPLETE
            continue
        if (share := summary.get("overloaded_share", 0)) <= MOST_OVERLOADED:
            return Outcome(summary, attempts=attempt)
        failure = f"the machine was overloaded for {share:.0%} of the run; lighten the traffic"
    return Outcome(failure=f"{LIVE_ATTEMPTS} attempts; in the last, {failure}", attempts=attempt)


def save_outcome(folder: Path, trial: Trial, outcome: Outcome) -> None:
    with replacing(folder / f"{trial.name}.json") as draft:
        draft.write_text(json.dumps({"format": FORMAT, **asdict(outcome)}))


def saved_outcome(folder: Path, trial: Trial) -> Outcome | None:
    """A good outcome from an earlier sweep. One that failed, or is damaged, is run again."""
    try:
        saved = json.loads((folder / f"{trial.name}.json").read_text())
        outcome = Outcome(saved["summary"], saved["failure"], saved["attempts"])
        return outcome if saved["format"] == FORMAT and not outcome.failure else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
