"""Rows that cannot be used: all are listed, and they are left out if the scenario says so."""

from collections.abc import Mapping

from skyslice.errors import InputError
from skyslice.scenario.files import DescribedFile

#: How many have their causes shown.
LISTED = 10


class BadRows(InputError):
    """`causes` has what is wrong with each, by its place in the file."""

    def __init__(self, source: DescribedFile, unit: str, causes: Mapping[int, str]) -> None:
        self.source, self.unit, self.causes = source, unit, causes
        super().__init__(f"{source.path}: " + "\n  ".join(self._listed()))

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)

    def settle(self, others: int) -> str:
        """The note that they were left out, if they may be, and there are `others` to use."""
        count = f"{len(self.causes):,} of {len(self.causes) + others:,}"
        if not others:
            raise InputError(str(self))
        if self.source.bad_rows == "refuse":
            key = f'{{ path = "{self.source.path.name}", bad_rows = "skip" }}'
            raise InputError(f"{self}\n  To leave out these {count} rows, name the file as {key}")
        return f"{self.source.path.name}: {count} rows are left out.\n  " + "\n  ".join(
            self._listed()
        )

    def _listed(self) -> list[str]:
        places = sorted(self.causes)
        lines = [f"{self.unit} {place}: {self.causes[place]}" for place in places[:LISTED]]
        return lines + [f"and {len(places) - LISTED:,} more"] * (len(places) > LISTED)
