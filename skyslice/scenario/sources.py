"""Finds a scenario's file, reads it, and merges it with the scenario that it `extends`."""

import json
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from skyslice.errors import InputError, blaming, suggest
from skyslice.scenario.section import Inherited

BUILTIN = Path(__file__).parent / "builtin"
MAX_BYTES = 5_000_000
MAX_DEPTH = 20
#: A constellation has one source, so choosing one drops the keys of the other that it inherits.
_DISPLACED = {"walker": ("elements", "links", "shell"), "elements": ("walker",)}

Table = dict[str, Any]


def builtin_names() -> list[str]:
    return sorted(path.stem for path in BUILTIN.glob("*.toml"))


def read_source(
    source: str | Path, folder: Path = Path(), chain: tuple[Path, ...] = ()
) -> tuple[Table, Path]:
    """A file under `folder`, or a built-in scenario; and the folder that its paths start from.

    `chain` has the files that have extended their way to this one.
    """
    path = folder / Path(source).expanduser()
    if not path.is_file():
        if str(source) not in builtin_names():
            hint = suggest(str(source), builtin_names())
            raise InputError(f"{source}: not a file, and not a built-in scenario; {hint}")
        path = BUILTIN / f"{source}.toml"
    if path.resolve() in chain:
        raise InputError(f"{source}: extends goes round in a circle; break it")
    # A built-in scenario names no files, so any that it is given come from whoever asked for it.
    own_folder = folder if path.parent == BUILTIN else path.parent
    with blaming(source):
        return with_inherited(_read(path), own_folder, (*chain, path.resolve())), own_folder


def with_inherited(table: Table, folder: Path, chain: tuple[Path, ...] = ()) -> Table:
    """The table laid over the one that it extends: tables merge, and lists are replaced."""
    if (source := table.pop("extends", None)) is None:
        return table
    if not isinstance(source, str | Path):
        raise InputError('extends: name one file or built-in scenario, such as extends = "default"')
    if len(chain) > MAX_DEPTH:
        raise InputError(f"extends may go {MAX_DEPTH} files deep at most")
    with blaming("extends"):
        base, base_folder = read_source(source, folder, chain)
    _name_default_folders(base)
    base = _inherited(base, base_folder.resolve())
    own, inherited = table.get("constellation"), base.get("constellation")
    if isinstance(own, dict) and isinstance(inherited, dict):
        for key in (key for chosen in own for key in _DISPLACED.get(chosen, ())):
            inherited.pop(key, None)
    if isinstance(base["python_path"], list):
        table.setdefault("python_path", [".", *base["python_path"]])
    return _merged(base, table)


def _read(path: Path) -> Table:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a scenario may hold {MAX_BYTES // 10**6} MB at most")
    try:
        text = path.read_text(encoding="utf-8-sig")
        # A run's folder keeps its scenario as JSON, with every default and override filled in.
        return dict(json.loads(text)) if path.suffix == ".json" else tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not UTF-8; save it as UTF-8") from None
    except (ValueError, TypeError, OSError, RecursionError) as error:
        raise InputError(f"cannot be read as a scenario: {error}") from None


def _name_default_folders(table: Table) -> None:
    """Spell out the keys that default to the scenario's own folder, so that they keep it."""
    table.setdefault("python_path", ["."])
    with suppress(AttributeError, TypeError):  # Checking the scenario explains a wrong shape.
        for app in table.get("apps", ()):
            app.setdefault("folder", ".")
        for each in table.get("slices", ()):
            for function in (each.get("chain") or {}).get("functions", ()):
                if function.get("kind") == "command":
                    function.setdefault("directory", ".")


def _inherited(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _inherited(each, folder) for key, each in value.items()}
    if isinstance(value, list):
        return [_inherited(each, folder) for each in value]
    if type(value) is str:
        value = Inherited(value)
        value.folder = folder
    return value


def _merged(base: Any, own: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    return base | {key: _merged(base.get(key), value) for key, value in own.items()}
