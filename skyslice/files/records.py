"""Finds the records in JSON, GeoJSON and KML."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from skyslice.errors import InputError

Record = dict[str, Any]


def json_records(path: Path, text: str) -> list[Record]:
    """A list of objects, alone or as the only such list in an object; or else one object."""
    if {".jsonl", ".ndjson"} & set(path.suffixes):
        text = f"[{','.join(filter(str.strip, text.split(chr(10))))}]"
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as JSON: {error}") from None
    if isinstance(found, dict):
        lists = {k: v for k, v in found.items() if v and isinstance(v, list)}
        lists = {k: v for k, v in lists.items() if isinstance(v[0], dict)}
        if len(lists) > 1:
            raise InputError(f"{path}: holds several lists ({', '.join(lists)}); keep only one")
        found = next(iter(lists.values()), [found])
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise InputError(f'{path}: write a list of objects, such as [{{"name": ...}}, ...]')
    return [_flattened(each) for each in found]


def parse_xml(path: Path, text: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: cannot be read as XML: {error}") from None


def kml_records(path: Path, text: str) -> list[Record]:
    """Each placemark's name, extended data and point. One that is not a point has no position."""
    placemarks = parse_xml(path, text).findall(".//{*}Placemark")
    if not placemarks:
        raise InputError(f"{path}: holds no KML placemark; it may be a web page saved by mistake")
    records = []
    for each in placemarks:
        fields = each.findall(".//{*}Data") + each.findall(".//{*}SimpleData")
        record = {x.get("name", ""): x.findtext("{*}value", x.text) for x in fields}
        if name := each.findtext("{*}name"):
            record["name"] = name
        point = each.findtext(".//{*}Point/{*}coordinates", "").split(",")
        records.append(record | dict(zip(("lon", "lat", "elevation_m"), point, strict=False)))
    return records


def _flattened(record: Record) -> Record:
    """A GeoJSON point as its properties and its position; any other object as it is."""
    match record:
        case {"properties": dict(properties), "geometry": {"coordinates": list(point)}}:
            return properties | dict(zip(("lon", "lat", "elevation_m"), point, strict=False))
        case {"properties": dict(properties), "geometry": None}:
            return properties
    return record
