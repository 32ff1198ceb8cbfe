"""What a file of weights records about its training."""

import json
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from skyslice.errors import InputError

#: The key under which each kind of file keeps it, as JSON.
KEY = "training"
Provenance = Mapping[str, Any]


def provenance_text(about: Provenance) -> str:
    return json.dumps({"skyslice": version("skyslice"), **about})


def read_provenance(path: Path) -> Provenance:
    """Of any policy's weights. Empty if the file records none."""
    try:
        if zipfile.is_zipfile(path):
            with np.load(path) as arrays:
                return json.loads(str(arrays.get(KEY, "{}")))
        with safe_open(path, "numpy") as file:
            return json.loads((file.metadata() or {}).get(KEY, "{}"))
    except (OSError, ValueError, SafetensorError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot be read as weights ({error})") from None
