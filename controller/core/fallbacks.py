"""The event that shows a policy giving way to another."""

from skyslice.record.rows import EventRow

#: The cause of a fallback in which a policy's last answer stands.
LATE = "it did not answer in time"


def gave_way(t_s: float, policy: str, safe: str, cause: object) -> EventRow:
    why = f"{type(cause).__name__}: {cause}" if isinstance(cause, BaseException) else cause
    return EventRow(t_s, "fallback", policy, f"gave way to {safe}: {why}"[:500])
