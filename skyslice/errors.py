"""The errors that reach a user as one message, without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input, or a machine that lacks something. Names the place, the cause and the fix."""


class RunError(RuntimeError):
    """A run that started from good input and could not go on."""


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put a file's name, or a key, before any complaint about what is in it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def suggest(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else a list."""
    names = sorted(known)
    if close := get_close_matches(wrong, names, n=1):
        return f"did you mean {close[0]!r}?"
    return "choose from " + ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
