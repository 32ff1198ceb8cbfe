"""Channels and answers as `.npz` files."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from policies.starris.problem import Answer, Channels
from policies.starris.scene import budget_amplitude, check_size
from policies.starris.surface import check_numbers
from skyslice.arrays import Floats
from skyslice.errors import InputError, suggest
from skyslice.files.writing import replacing
from skyslice.scenario.cells import MAX_ANTENNAS, MAX_ELEMENTS, MAX_RATE, SurfaceSettings

FORMAT = 1
#: A little over the largest channels that the other limits allow, unpacked.
MAX_BYTES = 80_000_000
MAX_AMPLITUDE = 1e6
AXES = {
    "incident": "(elements, antennas)",
    "onward": "(users, elements)",
    "indoor": "(users,)",
    "direct": "(users, antennas)",
    "min_rates": "(users,)",
}


def read_channels(path: Path, settings: SurfaceSettings) -> tuple[Channels, Floats | None]:
    """A user's channels, scaled by the settings' power and noise, and any minimum rates."""
    try:
        return _interpret(_unpack(path), budget_amplitude(settings))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _unpack(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_BYTES:
            with np.load(path) as arrays:
                return dict(arrays)
    except (OSError, ValueError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot be read ({error}); save numeric arrays by numpy.savez") from None
    raise InputError(f"it unpacks to over {MAX_BYTES // 10**6} MB; give one draw of the channels")


def _interpret(arrays: dict[str, Any], scale: float) -> tuple[Channels, Floats | None]:
    if not np.array_equal(found := arrays.pop("format", FORMAT), FORMAT):
        raise InputError(f"its format is {found}; this version reads format {FORMAT}")
    for name in arrays:
        if name not in AXES:
            raise InputError(f"unknown array {name!r}; {suggest(name, AXES)}")
    for name in ("incident", "onward", "indoor"):
        if name not in arrays:
            raise InputError(f"there is no array {name!r}; add it, shaped {AXES[name]}")
    for name, axes in (("incident", 2), ("indoor", 1)):
        if len(shape := np.shape(arrays[name])) != axes:
            raise InputError(f"{name} has shape {shape}; it must be {AXES[name]}")
    (elements, antennas), users = arrays["incident"].shape, len(arrays["indoor"])
    if not (1 <= elements <= MAX_ELEMENTS and 1 <= antennas <= MAX_ANTENNAS):
        raise InputError(
            f"incident has shape {(elements, antennas)}; it must be {AXES['incident']}, with 1 to "
            f"{MAX_ELEMENTS} elements and 1 to {MAX_ANTENNAS} antennas"
        )
    check_size(users, antennas)
    arrays.setdefault("direct", np.zeros((users, antennas)))

    def checked(name: str, shape: tuple[int, ...], kind: type) -> Any:
        meaning = f"{AXES[name]}, going by incident and indoor"
        array = check_numbers(name, arrays[name], shape, meaning, kind)
        if kind is complex and abs(array).max() > MAX_AMPLITUDE:
            raise InputError(f"{name} reaches {abs(array).max():.3g}; give linear amplitude gains")
        return array

    indoor = checked("indoor", (users,), float)
    if not np.isin(indoor, (0, 1)).all():
        raise InputError("indoor must hold only true and false, or 1 and 0")
    min_rates = checked("min_rates", (users,), float) if "min_rates" in arrays else None
    if min_rates is not None and not 0 <= min_rates.min() <= min_rates.max() <= MAX_RATE:
        raise InputError(f"min_rates must lie between 0 and {MAX_RATE} bit/s/Hz")
    channels = Channels(
        scale * checked("incident", (elements, antennas), complex),
        checked("onward", (users, elements), complex),
        scale * checked("direct", (users, antennas), complex),
        indoor == 1,
    )
    return channels, min_rates


def write_channels(path: Path, channels: Channels, settings: SurfaceSettings) -> None:
    scale = budget_amplitude(settings)
    _write(
        path,
        incident=channels.incident / scale,
        onward=channels.onward,
        direct=channels.direct / scale,
        indoor=channels.indoor,
    )


def write_answer(path: Path, answer: Answer, rates: Floats, settings: SurfaceSettings) -> None:
    optional = {"transmit_time": answer.transmit_time, "bound": answer.bound}
    _write(
        path,
        transmit=answer.transmit,
        reflect=answer.reflect,
        powers_w=answer.powers * settings.power_w,
        rates=rates,
        **{name: value for name, value in optional.items() if value is not None},
    )


def _write(path: Path, **arrays: Any) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, format=FORMAT, **arrays)
