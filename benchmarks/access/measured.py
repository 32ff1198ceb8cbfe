"""Where the measurements are."""

from pathlib import Path

import pandas as pd

from skyslice.errors import InputError

MEASURED = Path(__file__).parents[3] / "shared" / "data" / "measured"


def read_measured(name: str) -> pd.DataFrame:
    if not (path := MEASURED / name).exists():
        raise InputError(f"{path}: this benchmark needs it; see docs/access.md")
    return pd.read_csv(path)
