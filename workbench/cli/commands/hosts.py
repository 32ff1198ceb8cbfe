import json

from workbench.cli.options import AsJson, RunFolder

_KEYS = ("name", "station", "slice", "address")


def command(run: RunFolder = None, as_json: AsJson = False) -> None:
    """List the hosts of the run that is up."""
    from emulation.live.runs import find_run

    with find_run(run) as found:
        hosts = [{key: getattr(host, key) for key in _KEYS} for host in found.status().hosts]
    if as_json:
        print(json.dumps(hosts))
        return
    rows = [_KEYS, *(tuple(host.values()) for host in hosts)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
