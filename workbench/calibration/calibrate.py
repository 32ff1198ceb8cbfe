"""Fits a scenario's `[access]` keys to pings from its first station, and shows the result."""

import json
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import ks_2samp

from skyslice.errors import InputError
from skyslice.files.writing import replacing
from skyslice.scenario import Scenario, load_scenario
from skyslice.scenario.access import Access
from workbench.calibration.fitting import Series, find_phase_s, fit_wait, split, step_ms
from workbench.calibration.pings import Pings
from workbench.engines import EngineName, make_model, open_network, open_runnable, play
from workbench.report.style import PAGE_IN, NotebookFigure, paper_style, pen

#: The twin plays this long, so that its steps average out, with a probe this often.
PLAYED_S, PROBE_MS = 300, 20
#: Pings that are further apart than this mostly miss a spike, so it is then left as it was.
_SPIKE_GAP_S = 0.05
_WAYS = "uplink", "downlink"


@dataclass(frozen=True)
class Calibration:
    station: str
    pop: str
    #: The `[access]` table.
    keys: dict[str, Any]
    #: Times are in seconds from the start of the log's first whole second.
    measured: Series
    emulated: Series
    #: What could not be fitted, and why.
    notes: list[str]

    @property
    def ks_distance(self) -> float:
        return float(ks_2samp(self.measured.delay_ms, self.emulated.delay_ms).statistic)

    def toml(self) -> str:
        def text(value: Any) -> str:
            if isinstance(value, dict):
                return f"{{ {', '.join(f'{key} = {text(each)}' for key, each in value.items())} }}"
            return json.dumps(value)

        return "[access]\n" + "".join(
            f"{key} = {text(value)}\n" for key, value in self.keys.items()
        )

    def plot(self) -> Figure:
        with paper_style():
            figure = NotebookFigure(figsize=(PAGE_IN, 2.6))
            over_time, shares = figure.subplots(1, 2, width_ratios=(2, 1))
            for index, (name, series) in enumerate(
                (("measured", self.measured), ("emulated", self.emulated))
            ):
                shown = series.t_s <= min(60, self.emulated.t_s[-1])
                colour = pen(index)["color"]
                over_time.plot(series.t_s[shown], series.delay_ms[shown], ".", ms=1, color=colour)
                shares.ecdf(series.delay_ms, label=name, **pen(index))
            over_time.set(xlabel="Time (s)", ylabel="Round trip (ms)")
            most_ms = 1.2 * np.quantile(self.measured.delay_ms, 0.995)
            shares.set(xlabel="Round trip (ms)", ylabel="Share of pings", xlim=(0, most_ms))
            shares.legend()
        return figure

    def save(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot write there: {error.strerror}") from None
        with replacing(folder / "access.toml") as draft:
            draft.write_text(self.toml(), encoding="utf-8")
        with replacing(folder / "calibration.png") as draft, paper_style():
            self.plot().savefig(draft, format="png", dpi=200)


def calibrate_scenario(pings: Pings, scenario: Scenario) -> Calibration:
    if not scenario.ground.pops:
        raise InputError(
            "calibrate compares pings with a station's way to its PoP; use a scenario that has "
            "ground.pops, such as starlink-access"
        )
    origin_s = np.floor(pings.sent_s[0])
    measured = Series(pings.sent_s - origin_s, pings.rtt_ms)
    keys: dict[str, Any] = {
        "time_scale": 1,
        "workloads": [],
        "faults": [],
        "slices": [{"name": "pings"}],
    }
    keys |= {"probes": {"path_interval_ms": PROBE_MS, "slice_interval_ms": 0}}
    # Without dates, the clock's seconds stand for UTC's, so the phase found is that of the log.
    start = datetime.fromtimestamp(origin_s, UTC) if pings.has_dates else None
    scenario = load_scenario(scenario, keys | ({"start": start} if start else {}))

    notes: list[str] = []
    access = scenario.access
    every_s = access.reconfigure_every_s or int(measured.t_s[-1]) + 1
    shows_spikes = np.median(np.diff(measured.t_s)) <= _SPIKE_GAP_S
    phase_s = find_phase_s(measured, every_s, step_s=0.05 if shows_spikes else 1)
    silent = {way: {"least_ms": 0, "wait_ms": 0, "step_ms": 0} for way in _WAYS} | {"spike_ms": 0}
    at_s = round(origin_s + phase_s) % every_s if pings.has_dates else access.reconfigure_at_s
    timing = access.model_dump(exclude={*_WAYS, "spike_ms"}, exclude_none=True) | {
        "reconfigure_at_s": at_s
    }
    light, light_phase_s = _play(scenario, timing | silent)
    parts, light_parts = split(measured, every_s, phase_s), split(light, every_s, light_phase_s)
    if not len(parts.spread_ms):
        raise InputError(
            f"the pings are too far apart; a fit needs ten or more in every {every_s} s"
        )

    wait = fit_wait(parts.spread_ms)
    step = step_ms(parts.steps_ms, light_parts.steps_ms, len(_WAYS))
    spike_ms = access.spike_ms
    if len(parts.peaks_ms) and shows_spikes:
        spike_ms = float(np.clip(np.median(parts.peaks_ms), 0, 500))
    elif access.reconfigure_every_s:
        notes.append(
            "The pings are too few or too far apart to show spikes, so spike_ms is as it was."
        )
    fitted: dict[str, Any] = timing | {"spike_ms": round(spike_ms, 1)}
    for way, share in zip(_WAYS, _wait_shares(access), strict=True):
        figures = {
            "least_ms": 0,
            "wait_ms": share * wait.mean_ms,
            "wait_shape": max(share * wait.shape, 0.05),
            "step_ms": min(step, 500),
        }
        fitted[way] = {key: round(float(value), 2) for key, value in figures.items()}
    # The fixed delay is what the median still lacks.
    without, _ = _play(scenario, fitted)
    least_ms = float(np.median(measured.delay_ms) - np.median(without.delay_ms))
    # Steps add delay too. A short log shows few of them, so they give way if there is no room.
    if least_ms < 0:
        given_ms = min(-least_ms / len(_WAYS), step)
        least_ms += len(_WAYS) * given_ms
        for way in _WAYS:
            fitted[way]["step_ms"] = round(min(step - given_ms, 500), 2)
    if least_ms < -0.05:
        notes.append(
            f"The scenario's path is {-least_ms:.1f} ms too long for these pings, even with no "
            "fixed delay. Check the station and its PoP."
        )
    for way in _WAYS:
        fitted[way]["least_ms"] = round(min(max(least_ms, 0) / len(_WAYS), 500), 2)
    network = open_network(scenario)
    ends = network.cells[0].name, network.stations[network.pop_of[0]].name
    return Calibration(*ends, fitted, measured, _play(scenario, fitted)[0], notes)


def _wait_shares(access: Access) -> list[float]:
    """A round trip cannot tell the directions apart, so they keep the scenario's proportions."""
    waits_ms = access.uplink.wait_ms, access.downlink.wait_ms
    return [each / sum(waits_ms) for each in waits_ms] if all(waits_ms) else [0.5, 0.5]


def _play(scenario: Scenario, access: dict[str, Any]) -> tuple[Series, float]:
    """The first station's round trips in the twin, and the time of the first reconfiguration."""
    network = open_runnable(scenario, {"access": access})
    with tempfile.TemporaryDirectory(prefix="skyslice-calibrate-") as scratch:
        run = play(make_model(EngineName.FLUID, network, PLAYED_S), PLAYED_S, scratch)
        query = "SELECT t_s, rtt_ms FROM probes WHERE source = ? AND lost IS NULL ORDER BY t_s"
        if not (rows := run.rows(query, network.cells[0].name)):
            raise InputError(f"{network.cells[0].name} never reaches its PoP in this scenario")
    return Series(
        *np.array(rows).T
    ), network.handover_cycle.first_s if network.handover_cycle else 0
