import json
from typing import Annotated

import typer

from workbench.cli.options import AsJson, RunFolder

_KEYS = ("name", "station", "slice", "address")


def command(
    run: RunFolder = None,
    as_json: AsJson = False,
    terminals: Annotated[
        bool, typer.Option("--terminals", help="List their further terminals too.")
    ] = False,
) -> None:
    """List the hosts of the run that is up."""
    from emulation.live.runs import find_run

    with find_run(run) as found:
        status = found.status()
    listed = status.hosts + status.terminals if terminals else status.hosts
    hosts = [{key: getattr(host, key) for key in _KEYS} for host in listed]
    if as_json:
        print(json.dumps(hosts))
        return
    rows = [_KEYS, *(tuple(host.values()) for host in hosts)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
