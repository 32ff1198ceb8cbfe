"""How a scenario names a data file: by its path, or by a table that also describes it."""

import codecs
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, field_validator

from skyslice.scenario.section import InputFile, Name, Section

Cell = bool | int | float | str


class DescribedFile(Section):
    """A file, and what its reader could not tell from it."""

    path: InputFile
    #: The names of the columns of a file that has no header.
    header: tuple[str, ...] = ()
    #: By our name for a column, with any unit, the file's own name for it.
    columns: dict[Name, Name] = Field(default_factory=dict)
    #: Columns that are not to be read.
    ignore: tuple[Name, ...] = ()
    #: Only the rows that have this value, or one of these, in each of these columns.
    where: dict[Name, Cell | tuple[Cell, ...]] = Field(default_factory=dict)
    bad_rows: Literal["refuse", "skip"] = "refuse"
    sheet: Name | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    encoding: Name | None = None

    def __hash__(self) -> int:
        return hash(self.path)

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"no encoding {encoding!r}; name one such as cp1250 or gbk") from None


Source = Path | DescribedFile


def described(source: Source | str) -> DescribedFile:
    if isinstance(source, DescribedFile):
        return source
    return DescribedFile.model_construct(path=Path(source))


def file_form(value: Any) -> str:
    return "<table>" if isinstance(value, dict | DescribedFile) else "<one>"


PathForm = Annotated[InputFile, Tag("<one>")]
TableForm = Annotated[DescribedFile, Tag("<table>")]
DataFile = Annotated[PathForm | TableForm, Discriminator(file_form)]
