from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.options import Overrides


def command(
    pings: Annotated[Path, typer.Argument(help="The output of ping -D or irtt, or a CSV.")],
    scenario: Annotated[
        str, typer.Option(help="Its first station is where the pings were sent from.")
    ] = "starlink-access",
    out: Annotated[Path, typer.Option(help="Gets the keys and the plot.")] = Path("calibration"),
    overrides: Overrides = None,
) -> None:
    """Fit the access model to your own pings, and plot measured against emulated."""
    import numpy as np

    import skyslice
    from workbench.cli.progress_bar import progress_bar
    from workbench.cli.terminal import print_lines

    with progress_bar("Calibrating"):
        found = skyslice.calibrate(pings, scenario, overrides=overrides or ())
        found.save(out)
    print(found.toml())
    compared = [
        f"{name}: median {np.median(series.delay_ms):.1f} ms, "
        f"p99 {np.quantile(series.delay_ms, 0.99):.1f}."
        for name, series in (("Measured", found.measured), ("Emulated", found.emulated))
    ]
    print_lines(
        [
            f"Taken to be from {found.station} to {found.pop}.",
            *found.notes,
            *compared,
            f"The Kolmogorov–Smirnov distance is {found.ks_distance:.3f}, on the fitted pings.",
            f"Put these keys in your scenario. They are in {out}, beside the plot.",
        ]
    )
