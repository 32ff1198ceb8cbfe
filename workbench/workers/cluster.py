"""Workers on a Ray cluster that is already running."""

import importlib.util
import ipaddress
import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import urlsplit

from skyslice.errors import InputError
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
        from ray.exceptions import RayError, RayTaskError

        remote = ray.remote(max_retries=ATTEMPTS - 1, scheduling_strategy="SPREAD")(function)
        busy = {remote.remote(job): number for number, job in enumerate(jobs)}
        while busy:
            (done,), _ = ray.wait(list(busy))
            try:
                result = ray.get(done)
            except RayTaskError as error:
                raise error.cause from None
            except RayError as error:
                result = Lost(f"Ray gave it up: {error}")
            yield busy.pop(done), result

    def close(self) -> None:
        import ray

        ray.shutdown()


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
