"""The run's clock, and how a switch tells a controller about the run that it belongs to."""

import time
from dataclasses import dataclass
from typing import Self

_PREFIX = "skyslice/1"


@dataclass(frozen=True)
class RunIdentity:
    """Carried in every switch's description, so a controller that starts late learns the time."""

    origin_unix_s: float
    fingerprint: str
    socket: str

    def now(self) -> float:
        """Wall seconds on the run's clock; negative while the network is being readied."""
        return time.time() - self.origin_unix_s

    def __str__(self) -> str:
        return f"{_PREFIX} {self.origin_unix_s!r} {self.fingerprint} {self.socket}"

    @classmethod
    def parse(cls, description: str) -> Self:
        prefix, origin, fingerprint, socket = description.split(" ", 3)
        if prefix != _PREFIX:
            raise ValueError(f"not a {_PREFIX} description")
        return cls(float(origin), fingerprint, socket)
