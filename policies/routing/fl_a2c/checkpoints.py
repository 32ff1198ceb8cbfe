"""Saves a trainer between episodes, so that training can go on exactly where it stopped."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from policies.routing.fl_a2c.models import Models, Stack
from policies.routing.fl_a2c.networks import load_arrays, save_arrays
from policies.routing.fl_a2c.settings import ADDITIONS, Training
from policies.routing.fl_a2c.trainer import Report, Trainer
from skyslice.errors import InputError


def _recipe(trainer: Trainer) -> dict[str, object]:
    """What must be the same for a checkpoint to be continued. The episodes may be more."""
    recipe = asdict(trainer.settings) | {"constellation": trainer.network.fingerprint}
    del recipe["episodes"]
    return recipe


def save_checkpoint(trainer: Trainer, path: Path) -> None:
    save_arrays(
        path,
        recipe=np.array(json.dumps(_recipe(trainer))),
        actor_stack=np.stack(trainer.models.actor),
        critic_stack=np.stack(trainer.models.critic),
        samples=trainer.samples,
        reports=np.array(trainer.reports),
    )


def restore_checkpoint(trainer: Trainer, path: Path) -> None:
    names = ("recipe", "actor_stack", "critic_stack", "samples", "reports")
    recipe, actor, critic, samples, reports = load_arrays(path, *names)
    saved, fix = json.loads(recipe.item()), "delete it to start again, or choose another --out"
    # Format 1 is from before our additions.
    saved = {key: getattr(Training, key) for key in ADDITIONS} | saved
    for key, value in _recipe(trainer).items():
        if saved.get(key) != value:
            raise InputError(f"{path}: was trained with {key} {saved.get(key)}, not {value}; {fix}")
    if len(reports) > trainer.settings.episodes:
        raise InputError(
            f"{path}: already has {len(reports)} episodes, more than the "
            f"{trainer.settings.episodes} asked for; {fix}"
        )
    trainer.models, trainer.samples = Models(Stack(*actor), Stack(*critic)), samples
    trainer.reports = [Report(*report) for report in reports.tolist()]
