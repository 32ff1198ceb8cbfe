import csv
import math

import pytest

from skyslice.geometry.build import build_constellation
from skyslice.scenario.sky import ConstellationSettings


@pytest.fixture(scope="session")
def shell():
    """Makes the OMM records of a regular shell, named `tag-plane-slot`."""

    def make(planes, slots, tilt=53, km=550, spread=360, tag="s", first_node=0, stair_km=0):
        return [
            {
                "OBJECT_NAME": f"{tag}-{plane}-{slot}",
                "NORAD_CAT_ID": 0,
                "EPOCH": "2025-03-01T00:00:00",
                "MEAN_MOTION": math.sqrt(398_600.8 / (6371 + km + plane * stair_km) ** 3)
                * 43_200
                / math.pi,
                "ECCENTRICITY": 0.0001,
                "INCLINATION": tilt,
                "RA_OF_ASC_NODE": (first_node + plane * spread / planes) % 360,
                "ARG_OF_PERICENTER": 0,
                "MEAN_ANOMALY": (slot + plane % 2 / 2) * 360 / slots,
                "BSTAR": 0,
            }
            for plane in range(planes)
            for slot in range(slots)
        ]

    return make


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    path = tmp_path_factory.mktemp("elements") / "elements.csv"

    def build(records, start=None, **settings):
        with path.open("w") as stream:
            writer = csv.DictWriter(stream, records[0])
            writer.writeheader()
            writer.writerows(records)
        return build_constellation(ConstellationSettings(elements=path, **settings), start)

    return build
