"""Keeps Python's garbage collector out of the way of a process that must be on time."""

import gc

#: At Python's own 700, a full collection stops a process that holds a whole shell's rules for half
#: a second, several times a minute.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def collect_seldom() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
