"""What every table of a scenario has in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from skyslice.errors import suggest

_SWITCHES = bool, bool | None


class Section(BaseModel):
    """A frozen table that refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key, value in table.items() if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; {suggest(key, cls.model_fields)}")
            if isinstance(value, bool) and cls.model_fields[key].annotation not in _SWITCHES:
                raise ValueError(f"{key} is not a switch; it cannot be {str(value).lower()}")
        return table


def over_preset(table: Any, key: str, presets: Mapping[str, dict[str, Any]]) -> Any:
    """The table, with what it leaves out filled in from the preset that it names under `key`."""
    if not isinstance(table, dict) or not (preset := presets.get(str(table.get(key)))):
        return table
    inner = {
        name: preset[name] | value
        for name, value in table.items()
        if isinstance(value, dict) and isinstance(preset.get(name), dict)
    }
    return preset | table | inner


class Inherited(str):
    """Text from a scenario that another extends. As a path, it is relative to that one's folder."""

    folder: Path


def _from_own_folder(path: Any) -> Any:
    return path.folder / Path(path).expanduser() if isinstance(path, Inherited) else path


def _absolute(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or {}).get("folder", Path()) / path.expanduser()).resolve()


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}; paths are relative to the scenario file")
    return path


#: A path that is made absolute, from the folder of the scenario that wrote it.
PlacedPath = Annotated[Path, BeforeValidator(_from_own_folder), AfterValidator(_absolute)]
InputFile = Annotated[PlacedPath, AfterValidator(_existing)]
Name = Annotated[str, Field(min_length=1, max_length=100)]
#: For a key with no natural limits. Beyond these, sums and products of keys would overflow.
LEAST, MOST = 1e-9, 10**12
Positive = Annotated[float, Field(ge=LEAST, le=MOST)]
NonNegative = Annotated[float, Field(ge=0, le=MOST)]
