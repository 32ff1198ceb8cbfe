"""Contacts as columns, for work that would be slow one contact at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skyslice.arrays import Bools, Floats, Ints
from skyslice.contacts.contact import Contact


@dataclass(frozen=True, eq=False)
class ContactTable:
    objects: np.ndarray
    #: Each contact's nodes, `a` and `b`.
    links: Ints
    start_s: Floats
    end_s: Floats

    @classmethod
    def of(cls, contacts: list[Contact]) -> Self:
        return cls(
            np.fromiter(contacts, object, len(contacts)),
            np.array([(each.a, each.b) for each in contacts], np.int64).reshape(-1, 2),
            np.array([each.start_s for each in contacts], float),
            np.array([each.end_s for each in contacts], float),
        )

    def routable_between(self, start_s: float, end_s: float) -> "ContactTable":
        """Those that routes may use at some time in [start_s, end_s)."""
        rows = np.flatnonzero(np.maximum(self.start_s, start_s) < np.minimum(self.end_s, end_s))
        return ContactTable(
            self.objects[rows], self.links[rows], self.start_s[rows], self.end_s[rows]
        )

    def contacts(self, rows: Bools | Ints | slice = slice(None)) -> list[Contact]:
        return self.objects[rows].tolist()
