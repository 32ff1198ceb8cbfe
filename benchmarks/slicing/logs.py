"""The allocators on measured demand, from logs that are kept beside the checkout.

A row is a window's peak and the row before is its request. Each series is scaled to a mean of 30
blocks. No constant of `forecast` was chosen on the series named `held_out`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.options import Figures
from benchmarks.slicing.traces import Trace
from policies.slicing import make_allocator
from policies.slicing.env import Episode
from skyslice.arrays import Floats

DEMAND = Path(__file__).parents[3] / "shared" / "data" / "demand"
MEAN_BLOCKS = 30
ABILENE_NODES, BUSIEST_PAIRS = 12, 60
LOSS_OBJECTIVES = (0.01, 0.05, 0.1)


def _trace(series: Floats, budget: int) -> Trace:
    """From a column for each slice."""
    blocks = MEAN_BLOCKS * series / series.mean(axis=0)
    return Trace(blocks[:-1], blocks[1:], budget)


def lte(folder: Path) -> dict[str, Trace]:
    log = pd.read_csv(folder / "barcelona_lte_elborn_2min.csv")
    return {
        "lte_down": _trace(log[["down"]].to_numpy(), 1000),
        "lte_up": _trace(log[["up"]].to_numpy(), 3000),
        "lte_both": _trace(log[["down", "up"]].to_numpy(), 3000),
    }


def abilene(folder: Path) -> dict[str, Trace]:
    """What each node sends, and the busiest pairs. All that odd nodes send is held out."""
    pairs = pd.read_csv(folder / "abilene_5min_mbps.csv").drop(columns="t_s").to_numpy()
    sent = pairs.reshape(-1, ABILENE_NODES, ABILENE_NODES).sum(axis=2)
    busiest = np.argsort(-pairs.mean(axis=0))[:BUSIEST_PAIRS]
    traces = {}
    for parity, suffix in enumerate(("", "_held_out")):
        chosen = busiest[busiest // ABILENE_NODES % 2 == parity]
        traces[f"abilene_nodes{suffix}"] = _trace(sent[:, parity::2], 2000)
        traces[f"abilene_pairs{suffix}"] = _trace(pairs[:, chosen], 300 * len(chosen))
    return traces


def aws(folder: Path) -> Trace:
    return _trace(pd.read_csv(folder / "aws_network_in_5min.csv")[["value"]].to_numpy(), 3000)


def _play(name: str, trace: Trace, **settings: Any) -> Episode:
    slices, budget, delta = trace.peak.shape[1], trace.budget, trace.delta
    return trace.play(make_allocator(name, slices=slices, budget=budget, delta=delta, **settings))


def tuned_margin(trace: Trace) -> float:
    """The least margin with which `headroom` holds δ for every slice, chosen afterwards."""
    rises = np.ceil(trace.peak) - np.ceil(trace.requested)
    return float(np.quantile(rises, 1 - trace.delta, axis=0, method="inverted_cdf").max())


def least_constant(trace: Trace, loss: float) -> int:
    """The fewest fixed blocks that hold a one-slice trace's loss objective, chosen afterwards."""
    return next(n for n in range(trace.budget + 1) if trace.lost_shares(n).item() <= loss)


def _compared(log: str, trace: Trace, with_quantile: bool) -> Figures:
    episodes = {
        "forecast": _play("forecast", trace),
        "headroom": _play("headroom", trace, margin=tuned_margin(trace)),
    }
    if with_quantile:
        episodes["quantile"] = _play("quantile", trace)
    hindsight = trace.hindsight_blocks()
    # No allocator that serves the demand can go much below this.
    figures = {f"{log}_demand_vs_hindsight": trace.peak.sum(axis=1).mean() / hindsight}
    for name, episode in episodes.items():
        figures[f"{log}_{name}_blocks_vs_hindsight"] = episode.mean_blocks / hindsight
        figures[f"{log}_{name}_worst_violation_rate"] = episode.violation_rates.max()
        figures[f"{log}_{name}_slices_within_delta"] = np.mean(
            episode.violation_rates <= trace.delta
        )
    return figures


def _loss_objectives(trace: Trace) -> Figures:
    figures = {"aws_forecast_lost": trace.lost_shares(_play("forecast", trace).blocks).item()}
    for loss in LOSS_OBJECTIVES:
        episode, label = _play("forecast", trace, loss=loss), f"aws_loss_{100 * loss:g}_percent"
        figures[f"{label}_lost"] = trace.lost_shares(episode.blocks).item()
        figures[f"{label}_violation_rate"] = episode.violation_rates.item()
        figures[f"{label}_blocks_vs_constant"] = episode.mean_blocks / least_constant(trace, loss)
    return figures


def real_demand(quick: bool, folder: Path = DEMAND) -> Figures:
    if not folder.is_dir():
        print(f"No lte_, abilene_ or aws_ figures: the demand logs are not at {folder}")
        return {}
    bursty = aws(folder)
    figures: Figures = {}
    for log, trace in (lte(folder) | abilene(folder) | {"aws": bursty}).items():
        # `quantile` takes about a second for each slice.
        figures |= _compared(log, trace, with_quantile=not quick or log == "lte_down")
    return figures | _loss_objectives(bursty)
