"""What became of a trial, and its file, by which a sweep resumes."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from skyslice.files.writing import replacing
from workbench.sweeps.grid import Trial

FORMAT = 1


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, float] = field(default_factory=dict)
    #: Why the run does not count, if it does not.
    failure: str = ""
    attempts: int = 1
    #: The name of the run's own folder, beside this outcome's file, if that was kept.
    record: str = ""


def save_outcome(folder: Path, trial: Trial, outcome: Outcome) -> None:
    with replacing(folder / f"{trial.name}.json") as draft:
        draft.write_text(json.dumps({"format": FORMAT, **asdict(outcome)}))


def saved_outcome(folder: Path, trial: Trial) -> Outcome | None:
    """A good outcome from an earlier sweep. One that failed, or is damaged, is run again."""
    try:
        saved = json.loads((folder / f"{trial.name}.json").read_text())
        outcome = Outcome(
            saved["summary"], saved["failure"], saved["attempts"], saved.get("record", "")
        )
        if trial.keeps_record and not (folder / outcome.record / "run.db").is_file():
            return None
        return outcome if saved["format"] == FORMAT and not outcome.failure else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
