"""Takes a policy that the caller's own script or notebook defines to a live run's processes."""

import pickle
import sys
from functools import cache
from pathlib import Path

import cloudpickle

from skyslice.errors import InputError
from skyslice.files.writing import replacing
from skyslice.scenario import Scenario
from skyslice.scenario.policies import Factory, origin_of


def pickle_factories(scenario: Scenario) -> dict[str, bytes]:
    """By name, each policy that the scenario holds as a Python object and uses."""
    pickles = {}
    for name, table in scenario.policies.items():
        if callable(table.use) and name in scenario.policy_names:
            try:
                pickles[name] = cloudpickle.dumps(table.use)
            except Exception as error:  # Pickling runs the user's own code.
                raise InputError(
                    f"policy {name!r} cannot be sent to another process: {error}; "
                    "open files, locks and the like inside its methods, not beside the class"
                ) from None
    return pickles


def with_saved_factories(scenario: Scenario, pickles: dict[str, bytes], folder: Path) -> Scenario:
    """Write the pickles, and return the scenario that names their files."""
    policies = dict(scenario.policies)
    for number, (name, data) in enumerate(pickles.items(), 1):
        with replacing(path := folder / f"policy-{number}.pickle") as draft:
            draft.write_bytes(data)
        factory = policies[name].use
        assert callable(factory)
        saved = {"use": origin_of(factory), "pickled": path}
        policies[name] = policies[name].model_copy(update=saved)
    # A pickle imports the modules that its policy came from or uses, as the caller did.
    own = (
        Path(each).resolve()
        for each in sys.path
        if not each.startswith((sys.prefix, sys.base_prefix))
    )
    python_path = tuple(dict.fromkeys((*scenario.python_path, *own)))
    return scenario.model_copy(update={"policies": policies, "python_path": python_path})


@cache
def load_pickled(path: Path) -> Factory:
    try:
        return pickle.loads(path.read_bytes())
    except Exception as error:  # Unpickling runs the user's own code.
        raise InputError(f"{path} cannot be loaded: {error}; run it from Python again") from None
