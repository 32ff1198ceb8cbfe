"""Makes a run's folder, and gives it up again if the run never began."""

from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from skyslice.errors import InputError
from skyslice.files.writing import replacing
from skyslice.scenario import Scenario

SCENARIO_FILE = "scenario.json"
_RECORD_FILES = "run.db", "run.db-wal", "run.db-shm", "allocators.npz"
_LOG_FILES = "controller.log", "emulator.log"


def new_run_folder(out: Path | None, scenario: Scenario) -> Path:
    """An empty folder, by default under `runs/`, holding the scenario with everything filled in."""
    try:
        if out is None:
            stem = f"runs/{datetime.now():%Y%m%d-%H%M%S}"
            names = (Path(stem if number == 1 else f"{stem}-{number}") for number in count(1))
            out = next(name for name in names if _claim(name, scenario))
        elif not _claim(out, scenario):
            raise InputError(f"{out}: it holds an earlier run; choose another folder")
    except OSError as error:
        raise InputError(f"cannot write in {out or 'runs'}: {error.strerror}") from None
    return out.resolve()


def write_scenario(folder: Path, scenario: Scenario) -> None:
    """Replace the one that the folder was made with."""
    with replacing(folder / SCENARIO_FILE) as draft:
        draft.write_text(scenario.model_dump_json(indent=1), encoding="utf-8")


def release_run_folder(folder: Path, keep_logs: bool = False) -> None:
    """Remove what a run left before it measured anything, so that the folder can be used again."""
    for name in (*_RECORD_FILES, *(() if keep_logs else _LOG_FILES), SCENARIO_FILE):
        (folder / name).unlink(missing_ok=True)
    for pickled in folder.glob("policy-*.pickle"):
        pickled.unlink()
    for log in folder.glob("functions/slice*-*.log"):
        if not log.stat().st_size:
            log.unlink()
    with suppress(OSError):  # It is absent, or holds something else.
        (folder / "functions").rmdir()


def _claim(folder: Path, scenario: Scenario) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    if any((folder / name).exists() for name in (*_RECORD_FILES, "summary.json")):
        return False
    text = scenario.model_dump_json(indent=1)
    try:
        with (folder / SCENARIO_FILE).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    except BaseException:
        (folder / SCENARIO_FILE).unlink(missing_ok=True)
        raise
    return True
