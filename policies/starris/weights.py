"""The file that holds the `ppo` policy's network."""

from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from policies import provenance
from skyslice.arrays import Floats
from skyslice.errors import InputError
from skyslice.files.writing import replacing

FORMAT = "skyslice-starris-1"
SHIPPED = Path(__file__).with_name("ppo.safetensors")
#: The width of each layer of the network, which sees one user at a time.
WIDTHS = (8, 64, 64, 2)

#: A matrix, (outputs, inputs), and a bias for each layer.
Layers = list[tuple[Floats, Floats]]


def save_weights(path: Path, layers: Layers, training: provenance.Provenance) -> None:
    arrays: dict[str, Floats] = {}
    for index, (matrix, bias) in enumerate(layers):
        arrays |= {f"matrix{index}": matrix, f"bias{index}": bias}
    about = {"format": FORMAT, provenance.KEY: provenance.provenance_text(training)}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, about))


def load_weights(path: Path | None) -> Layers:
    """Read a trained network, or the shipped one."""
    path, fix = path or SHIPPED, "make the file with `skyslice train starris`"
    try:
        with safetensors.safe_open(path, "numpy") as file:
            if (found := (file.metadata() or {}).get("format")) != FORMAT:
                raise InputError(f"{path}: its format is {found!r}, not {FORMAT!r}; {fix}")
            layers = [
                (file.get_tensor(f"matrix{index}"), file.get_tensor(f"bias{index}"))
                for index in range(len(WIDTHS) - 1)
            ]
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot be read as weights ({error}); {fix}") from None
    for (matrix, bias), inputs, outputs in zip(layers, WIDTHS, WIDTHS[1:], strict=False):
        fits = matrix.shape == (outputs, inputs) and bias.shape == (outputs,)
        if not (fits and np.isfinite(matrix).all() and np.isfinite(bias).all()):
            raise InputError(f"{path}: a layer has the wrong shape or holds NaN; {fix}")
    return [(matrix.astype(float), bias.astype(float)) for matrix, bias in layers]
