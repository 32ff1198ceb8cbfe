"""The run's clock, and how a switch tells a controller about the run that it belongs to.

The clock is monotonic, like the link layer's and the switches' timeouts, so setting the date
during a run moves nothing.
"""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

_PREFIX = "skyslice/2"
#: Readings of the two clocks are taken to be of one moment if they are this close together.
_SAME_MOMENT_S = 20e-6


@dataclass(frozen=True)
class RunIdentity:
    """Carried in every switch's description, so a controller that starts late learns the time."""

    #: The date at which the run's clock read 0.
    origin_unix_s: float
    #: What this machine's monotonic clock read then.
    origin_monotonic_s: float = field(compare=False)
    fingerprint: str
    socket: str

    @classmethod
    def starting_in(cls, lead_s: float, fingerprint: str, socket: str) -> Self:
        origin_s = time.monotonic() + lead_s
        return cls(origin_s + unix_offset_s(), origin_s, fingerprint, socket)

    def now(self) -> float:
        """Wall seconds on the run's clock; negative while the network is being readied."""
        return time.monotonic() - self.origin_monotonic_s

    def zero_unix_s(self) -> float:
        """What to take from a timestamp that the kernel has just made, for the run's time."""
        return self.origin_monotonic_s + unix_offset_s()

    def __str__(self) -> str:
        origins = f"{self.origin_unix_s!r} {self.origin_monotonic_s!r}"
        return f"{_PREFIX} {origins} {_boot_id()} {self.fingerprint} {self.socket}"

    @classmethod
    def parse(cls, description: str) -> Self:
        prefix, unix_s, monotonic_s, boot_id, fingerprint, socket = description.split(" ", 5)
        if prefix != _PREFIX:
            raise ValueError(f"not a {_PREFIX} description")
        # Another machine has another monotonic clock, and shares only the date with the run.
        is_here = boot_id == _boot_id()
        origin_s = float(monotonic_s) if is_here else float(unix_s) - unix_offset_s()
        return cls(float(unix_s), origin_s, fingerprint, socket)


def unix_offset_s() -> float:
    """Unix time less monotonic time. A reading that was interrupted is taken again."""
    readings = []
    for _ in range(10):
        before_s, unix_s, after_s = time.monotonic(), time.time(), time.monotonic()
        readings.append((after_s - before_s, unix_s - (before_s + after_s) / 2))
        if after_s - before_s < _SAME_MOMENT_S:
            break
    return min(readings)[1]


def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def readable_time(t_s: float) -> str:
    """Such as "12.5 s", "3 min 20 s" or "2 h 5 min"."""
    if t_s < 120:
        return f"{round(t_s, 1):g} s"
    if round(t_s) < 7200:
        return "{} min {} s".format(*divmod(round(t_s), 60)).removesuffix(" 0 s")
    return "{} h {} min".format(*divmod(round(t_s / 60), 60)).removesuffix(" 0 min")
