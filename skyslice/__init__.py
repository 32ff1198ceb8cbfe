"""Skyslice: slice and route a moving LEO constellation, on real packets or on a model of them.

    import skyslice

    run = skyslice.simulate("default", duration_s=600, allocator="forecast")
    run.summary["sla_violation_rate"], run.table("windows")

The names here are those of `workbench.api`, which is loaded when one of them is first used. The
modules beside this file are the model that all parts of Skyslice share.
"""

import sys

if "gymnasium" in sys.modules:  # Otherwise the API does this, as Gymnasium is slow to load.
    import skyslice.environments  # noqa: F401

TYPE_CHECKING = False  # Type checkers take it to be true, and `typing` is slow to import.
if TYPE_CHECKING:
    from workbench.api import (
        InputError,
        Run,
        RunError,
        Scenario,
        SizeResult,
        SweepResult,
        calibrate,
        load,
        open_run,
        run,
        simulate,
        size,
        start,
        sweep,
        vec_env,
    )

__all__ = [
    "InputError",
    "Run",
    "RunError",
    "Scenario",
    "SizeResult",
    "SweepResult",
    "calibrate",
    "load",
    "open_run",
    "run",
    "simulate",
    "size",
    "start",
    "sweep",
    "vec_env",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from workbench import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
