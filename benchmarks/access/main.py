"""How near `starlink-access` comes to the real network."""

from datetime import UTC, datetime
from tempfile import mkdtemp

import numpy as np

import skyslice
from benchmarks.access.countries import compare_countries
from benchmarks.access.measured import MEASURED, read_measured
from benchmarks.access.spread import fit_spread
from benchmarks.access.victoria import compare_victoria, describe
from benchmarks.options import Figures, Options
from workbench.calibration.pings import Pings, read_pings

SEYCHELLES = {"name": "Seychelles", "lat": -4.62, "lon": 55.45, "pop": "Lagos"}
ENSCHEDE = {"name": "Enschede", "lat": 52.24, "lon": 6.85}
#: The middles of WetLinks' buckets, and a guess for the last, which is open.
RAIN_MM_H = (0, 0.5, 1.5, 2.5, 3.5, 4.5, 7)


def run(options: Options) -> Figures:
    figures, paths = compare_countries(options)
    figures |= fit_spread(paths.bent_pipe_steps_ms)
    return figures | compare_seychelles(options) | compare_rain(options) | compare_victoria(options)


def compare_seychelles(options: Options) -> Figures:
    """Over lasers, in the twin, on the Walker shell."""
    real = read_pings(MEASURED / "seychelles_lagos_2023-09.csv")
    origin_s = int(real.sent_s[0])
    keys = {
        "ground.stations": [SEYCHELLES],
        "start": datetime.fromtimestamp(origin_s, UTC),
        "seed": options.seed,
        "probes.path_interval_ms": 220,
    }
    length_s = 60 if options.quick else 900
    twin = skyslice.simulate(
        "starlink-access", length_s, overrides=keys, out=mkdtemp(dir=options.out)
    )
    query = "SELECT t_s + ?, rtt_ms FROM probes WHERE kind = 'path' AND lost IS NULL ORDER BY t_s"
    emulated = Pings(*np.array(twin.rows(query, origin_s)).T)
    return describe("seychelles_measured", real) | describe("seychelles_emulated", emulated)


def compare_rain(options: Options) -> Figures:
    """The downlink's rate in each of WetLinks' buckets, as a share of the dry one."""
    measured_mbps = read_measured("wetlinks_enschede_rain.csv").median_down_mbps
    rates_bps = []
    for mm_h in RAIN_MM_H:
        keys = {"ground.stations": [ENSCHEDE], "rain": {"mm_h": {"Enschede": mm_h}}}
        length_s = 5 if options.quick else 120
        twin = skyslice.simulate(
            "starlink-access", length_s, overrides=keys, out=mkdtemp(dir=options.out)
        )
        query = "SELECT avg(rate_per_block_bps) FROM windows WHERE direction = 'downlink'"
        rates_bps += twin.rows(query)[0]
    figures = {}
    for mm_h, mbps, bps in list(zip(RAIN_MM_H, measured_mbps, rates_bps, strict=True))[1:]:
        figures[f"rain_{mm_h:g}_measured_share"] = mbps / measured_mbps[0]
        figures[f"rain_{mm_h:g}_emulated_share"] = bps / rates_bps[0]
    return figures
