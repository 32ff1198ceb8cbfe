"""Reads a sweep's `--vary` options, and shows its results in the terminal."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from skyslice.errors import InputError, RunError, suggest
from skyslice.scenario.overrides import parse_value
from workbench.cli.terminal import plain_console
from workbench.sweeps.estimates import Estimate, Estimates
from workbench.sweeps.result import SweepResult

#: Quoted text, a bracket, a comma, or a stretch of anything else.
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|[\[\]{},]|[^"'\[\]{},]+|.""", re.DOTALL)


def parse_axes(options: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each key's values by their text. Commas in quotes, lists and tables do not separate."""
    axes: dict[str, dict[str, Any]] = {}
    for option in options:
        key, _, text = (part.strip() for part in option.partition("="))
        values, depth = [""], 0
        for token in _TOKEN.findall(text):
            depth += (token in "[{") - (token in "]}")
            if token == "," and not depth:
                values.append("")
            else:
                values[-1] += token
        values = [value.strip() for value in values]
        if not key or not all(values) or depth:
            raise InputError(f"--vary {option}: write KEY=A,B,C, such as --vary time_scale=1,10")
        if key in axes or len(set(values)) < len(values):
            raise InputError(f"--vary {option}: a key or a value is given twice; keep one")
        if key == "seed":
            raise InputError(f"--vary {option}: use --seeds N, and --set seed=FIRST")
        axes[key] = {text: parse_value(text) for text in values}
    return axes


def present_sweep(result: SweepResult, figures: Sequence[str]) -> None:
    """Print the table, and save its plots. Raises if any run failed."""
    console, known = plain_console(), result.figure_names
    shown = [figure for figure in figures if figure in known] if figures else result.headlines
    for figure in shown:
        result.save_plot(figure)
    console.print(_table(result, shown))
    for sentence in _about_sameness(result.estimates, shown):
        console.print(sentence)
    console.print(f"Results are in {result.folder / 'results.csv'}")
    if failures := result.failures:
        raise RunError(
            f"{len(failures)} runs failed and are left out; the same command tries them again. "
            f"The first {failures[0]}"
        )
    for figure in (each for each in figures if known and each not in known):
        raise InputError(f"--figure {figure}: no run has it; {suggest(figure, known)}")


def _about_sameness(found: Estimates, figures: Sequence[str]) -> Iterator[str]:
    repeated = [
        (name, each) for own in found.values() for name, each in own.items() if each.runs > 1
    ]
    same = [figure for figure, each in repeated if each.high is None]
    if not set(same).isdisjoint(figures):
        yield "* Every seed gave this same value, so it has no interval."
    if same and len(same) == len(repeated):
        yield (
            "The seeds changed nothing: they draw random traffic, faults and channels, and "
            "this scenario has none. To sample the orbits, use --vary start=DATE,DATE."
        )


def _table(result: SweepResult, figures: Sequence[str]) -> Table:
    table = Table(box=None, caption="mean ± its 95% confidence interval")
    for title in (*result.keys, "runs", *figures):
        table.add_column(Text(title), overflow="fold")
    for point, own in result.estimates.items():
        runs = max((each.runs for each in own.values()), default=0)
        table.add_row(*map(Text, point), str(runs), *(_written(own.get(f)) for f in figures))
    return table


def _written(estimate: Estimate | None) -> str:
    if estimate is None:
        return "–"
    if estimate.high is None:
        return f"{estimate.mean:.4g}{' *' if estimate.runs > 1 else ''}"
    return f"{estimate.mean:.4g} ± {estimate.high - estimate.mean:.2g}"
