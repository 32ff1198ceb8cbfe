"""Runs jobs in this process, in local ones, or on a Ray cluster."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from skyslice.errors import InputError
from workbench.workers.base import Lost, Workers
from workbench.workers.cluster import Cluster
from workbench.workers.local import Here, Processes

__all__ = ["Lost", "open_workers"]


@contextmanager
def open_workers(processes: int | None = None, ray_address: str | None = None) -> Iterator[Workers]:
    """By default a process for each core. One process means this one."""
    if processes is not None and processes < 1:
        raise InputError(f"workers {processes}: give 1 or more")
    workers: Workers
    if ray_address is not None:
        if processes is not None:
            raise InputError("--workers counts local processes; with --ray, leave it out")
        workers = Cluster(ray_address)
    else:
        count = processes or len(os.sched_getaffinity(0))
        workers = Here() if processes == 1 else Processes(count)
    try:
        yield workers
    finally:
        workers.close()
