"""Workers on a Ray cluster that is already running."""

import importlib.util
import ipaddress
import logging
import os
import socket
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from skyslice.errors import InputError, RunError
from workbench.workers.base import ATTEMPTS, Job, Lost, Result, Workers

_PATIENCE_S = 5


class Cluster(Workers):
    """`address` is the head's HOST:PORT. This machine must be one of the cluster's nodes."""

    def __init__(self, address: str) -> None:
        if not importlib.util.find_spec("ray"):
            raise InputError("--ray needs Ray; install it with: pip install ray")
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if _reach(address).is_loopback:
            # Otherwise Ray swaps a loopback address for the one that leads to a public DNS server.
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        import ray

        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"--ray {address}: cannot join the cluster: {error}") from None

    def completed(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Lost]]:
        import ray

        remote = ray.remote(max_retries=ATTEMPTS - 1, scheduling_strategy="SPREAD")(function)
        busy = {remote.remote(job): number for number, job in enumerate(jobs)}
        while busy:
            (done,), _ = ray.wait(list(busy))
            yield busy.pop(done), _result(done)

    def completed_alone(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Lost]]:
        """As `completed`, but a job has a node, and all of its cores, to itself."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        # Ray takes a function, and no `partial`.
        remote: Any = ray.remote(max_retries=0)(lambda job: function(job))
        waiting, attempts = deque(range(len(jobs))), Counter[int]()
        busy: dict[Any, tuple[int, str]] = {}
        while waiting or busy:
            taken = {node for _, node in busy.values()}
            for each in ray.nodes():
                node, cores = each["NodeID"], each["Resources"].get("CPU")
                if waiting and each["Alive"] and cores and node not in taken:
                    place = NodeAffinitySchedulingStrategy(node, soft=False)
                    there = remote.options(num_cpus=cores, scheduling_strategy=place)
                    number = waiting.popleft()
                    busy[there.remote(jobs[number])] = number, node
            if not busy:
                raise RunError("the Ray cluster has no node with cores left")
            (done,), _ = ray.wait(list(busy))
            number, _ = busy.pop(done)
            attempts[number] += 1
            if isinstance(result := _result(done), Lost) and attempts[number] < ATTEMPTS:
                waiting.append(number)
            else:
                yield number, result

    def close(self) -> None:
        import ray

        ray.shutdown()


def _result(done: Any) -> Any:
    import ray
    from ray.exceptions import RayError, RayTaskError

    try:
        return ray.get(done)
    except RayTaskError as error:
        raise error.cause from None
    except RayError as error:
        return Lost(f"Ray gave it up: {error}")


def _reach(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """The head's address, if it answers. Ray itself would keep trying for many minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port) or parts.path:
            raise ValueError(address)
        with socket.create_connection((parts.hostname, parts.port), _PATIENCE_S) as head:
            return ipaddress.ip_address(head.getpeername()[0])
    except ValueError:
        raise InputError(f"--ray {address}: write the head node's HOST:PORT") from None
    except OSError as error:
        raise InputError(
            f"--ray {address}: nothing answers there ({error.strerror or error}); "
            "start the cluster first, and give its head node's address"
        ) from None
