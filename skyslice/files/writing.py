"""Writes a file so that a crash leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skyslice.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, with the same suffix. Once on disk, it takes the file's place."""
    draft = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
