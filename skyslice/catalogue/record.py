"""One satellite's orbital elements, whichever file they came from."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sgp4.api import Satrec

#: SGP4 counts its epochs in days from this moment, whose Julian date is `SGP4_ORIGIN_JD`.
SGP4_ORIGIN = datetime(1949, 12, 31, tzinfo=UTC)
SGP4_ORIGIN_JD = 2_433_281.5

#: TLE and OMM both give this as the ephemeris type of elements for another propagator.
XP_TYPE = "4"
XP_CAUSE = "these are SGP4-XP elements, which SGP4 would fly wrongly; get ordinary ones"


@dataclass(frozen=True, eq=False)
class Record:
    """One satellite's elements at one epoch."""

    name: str
    #: The catalogue number, or 0 if it has none.
    number: int
    orbit: Satrec

    @property
    def epoch_days(self) -> float:
        """Days since `SGP4_ORIGIN`."""
        return self.orbit.jdsatepoch - SGP4_ORIGIN_JD + self.orbit.jdsatepochF


def sgp4_days(moment: datetime) -> float:
    return (moment - SGP4_ORIGIN) / timedelta(days=1)


def printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in name).strip()
