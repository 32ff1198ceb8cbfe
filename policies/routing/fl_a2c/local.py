"""One cluster's local training: a pure function, so that any worker gives the same result."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch.optim.adam import adam

from policies.routing.fl_a2c.a2c import A2C, Minibatch
from policies.routing.fl_a2c.models import Models, Stack, summary
from policies.routing.fl_a2c.networks import layer_shapes
from policies.routing.fl_a2c.settings import Training
from skyslice.arrays import Floats


class Job(NamedTuple):
    method: A2C
    settings: Training
    #: The members' own models, and the Adam steps that they have taken.
    models: Models
    steps: int
    #: (steps, members, samples): rows of experience, their targets, and their weights in the loss.
    rows: np.ndarray
    target: Floats
    share: Floats


def stacked_outputs(weights: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
    """Each satellite's network on its own inputs, (satellites, ..., inputs), in one call."""
    shapes = layer_shapes(inputs.shape[-1])
    pieces = weights.split([a * b for a, b in shapes], dim=1)
    w1, b1, w2, b2, w3, b3 = (p.view(-1, *s) for p, s in zip(pieces, shapes, strict=True))
    hidden = torch.baddbmm(b1, inputs.flatten(1, -2), w1).relu_()
    hidden = torch.baddbmm(b2, hidden, w2).relu_()
    return torch.baddbmm(b3, w3.mT, hidden.mT).view(inputs.shape[:-1])


def train_cluster(job: Job) -> Models:
    """Every member descends its own loss, plus μ/2·‖w − anchor‖² when training is federated."""
    threads = torch.get_num_threads()
    # Sums must not depend on how many cores the worker has.
    torch.set_num_threads(1)
    try:
        models = Models(
            *(Stack(s.weights.copy(), s.anchor, s.mean.copy(), s.square.copy()) for s in job.models)
        )
        for step in range(len(job.rows)):
            _step(job, models, step)
        return models
    finally:
        torch.set_num_threads(threads)


def _step(job: Job, models: Models, step: int) -> None:
    settings, rows = job.settings, job.rows[step]
    actor, critic = (torch.from_numpy(stack.weights).requires_grad_() for stack in models)
    batch = Minibatch(
        scores=partial(stacked_outputs, actor, torch.from_numpy(rows["features"].copy())),
        value=partial(stacked_outputs, critic, torch.from_numpy(summary(rows))),
        is_open=torch.from_numpy(rows["is_open"].copy()),
        action=torch.from_numpy(rows["action"].astype(np.int64)),
        target=torch.tensor(job.target[step]),
    )
    (job.method.loss(batch, settings) * torch.tensor(job.share[step])).sum().backward()
    rates = (settings.actor_rate, settings.critic_rate)
    for leaf, stack, rate in zip((actor, critic), models, rates, strict=True):
        if leaf.grad is None:
            continue
        if settings.aggregate_slots:
            leaf.grad.add_(torch.from_numpy(stack.weights - stack.anchor), alpha=settings.proximal)
        adam(
            [leaf.detach()],
            [leaf.grad],
            [torch.from_numpy(stack.mean)],
            [torch.from_numpy(stack.square)],
            [],
            [torch.tensor(float(job.steps + step))],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
