"""Many allocators' learned state in one .npz file."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from policies import provenance
from policies.slicing.allocator import Allocator
from policies.slicing.checks import State
from skyslice.errors import InputError
from skyslice.files.writing import replacing

FORMAT = "skyslice allocators 2"
#: Still read. It differs only in the state of `forecast`.
FORMAT_1 = "skyslice allocators 1"


def save_states(
    path: str | Path,
    allocators: Mapping[str, Allocator],
    about: provenance.Provenance | None = None,
) -> None:
    """Replace the file in one step, so that a crash leaves the old one whole."""
    arrays: dict = {"format": np.array(FORMAT), "keys": np.array(list(allocators), str)}
    if about:
        arrays[provenance.KEY] = np.array(provenance.provenance_text(about))
    for index, allocator in enumerate(allocators.values()):
        arrays |= {f"{index}.{name}": array for name, array in allocator.state().items()}
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def load_states(path: str | Path, allocators: Mapping[str, Allocator]) -> None:
    """Restore every allocator from the entry with its key, or else raise and change none."""
    saved = _read(Path(path))
    if missing := [key for key in allocators if key not in saved]:
        raise InputError(
            f"{path}: no state for {missing[0]!r}, only for {', '.join(saved) or 'nothing'}; "
            "use a file saved from the same scenario"
        )
    before = [(allocator, allocator.state()) for allocator in allocators.values()]
    for key, allocator in allocators.items():
        try:
            allocator.restore(saved[key])
        except Exception as error:  # A user's policy may raise anything.
            for each, state in before:
                each.restore(state)
            raise InputError(
                f"{path}: {key}: {error}; use a file saved from the same scenario"
            ) from None


def _read(path: Path) -> dict[str, State]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
    except OSError as error:
        raise InputError(f"{path}: cannot read the allocators: {error.strerror}") from None
    except (BadZipFile, ValueError, EOFError, RuntimeError, zlib.error) as error:
        raise InputError(f"{path}: damaged, or not an .npz file ({error}); save it again") from None
    if str(arrays.get("format")) not in (FORMAT, FORMAT_1) or "keys" not in arrays:
        raise InputError(f"{path}: its format is not {FORMAT!r}; save it again")
    entries: dict[str, State] = {}
    for name, array in arrays.items():
        index, _, field = name.partition(".")
        entries.setdefault(index, {})[field] = array
    saved = {str(key): entries.get(str(index), {}) for index, key in enumerate(arrays["keys"].flat)}
    if str(arrays["format"]) == FORMAT_1:
        return {key: _upgraded(path, state) for key, state in saved.items()}
    return saved


def _upgraded(path: Path, state: State) -> State:
    # By its arrays and not its name, since a user's subclass of `Forecast` has another name.
    if not {"policy.history", "policy.ledger", "policy.forecasts"} <= state.keys():
        return state
    # Imported here, so that the simple allocators need no compiler.
    from policies.slicing.forecast.upgrade import from_format_1

    try:
        return from_format_1(state)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged ({error}); save it again") from None
