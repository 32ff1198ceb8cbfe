"""Reads orbital elements, telling TLE from OMM by content."""

import re

from skyslice.catalogue.omm import read_omm
from skyslice.catalogue.record import Record
from skyslice.catalogue.tle import TLE_START, read_tle
from skyslice.errors import InputError
from skyslice.files.opening import decoded, is_text, read_bytes
from skyslice.scenario.files import Source, described


def read_elements(source: Source) -> tuple[list[Record], list[str]]:
    """Every record of a file, in order, and notes on those that were left out."""
    data = read_bytes(source := described(source))
    if not is_text(data):
        return read_omm(source, data, "")
    text = decoded(source, data)
    is_xml = text.lstrip().startswith("<")
    if not is_xml and TLE_START.search(text[:10_000]):
        return read_tle(source, text)
    if not (is_xml or source.header or re.search("epoch", text[:10_000], re.IGNORECASE)):
        raise InputError(
            f"{source.path}: holds no orbital elements (it starts {text.strip()[:60]!r}); "
            "give TLE, or OMM as CSV, JSON, XML or KVN"
        )
    return read_omm(source, data, text)
