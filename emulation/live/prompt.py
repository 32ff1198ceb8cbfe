"""Mininet's command prompt, on the live constellation."""

from mininet.cli import CLI
from mininet.log import setLogLevel

from emulation.live.fabric import Fabric


class _Prompt(CLI):
    identchars = CLI.identchars + "-"  # As in `london-video ping tokyo-video`.


def show_prompt(fabric: Fabric) -> None:
    """Returns when the user leaves."""
    setLogLevel("output")
    _Prompt(fabric.net)
