"""Checks that this machine can run the emulation, and says how to isolate it."""

import os
import shutil
import subprocess
import sys

from emulation.conditions import LinkConditions
from emulation.live.routers import frr
from emulation.live.routers.configuration import Configurations
from policies.congestion import qlcc_names
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.protocol.children import DIES_WITH_PARENT
from skyslice.surveys.corridor import check_size
from skyslice.workload.congestion import congestion_controls

MOST_TERMINALS = 20_000
_PACKAGES = {
    "ovs-vswitchd": "openvswitch-switch",
    "ovsdb-server": "openvswitch-switch",
    "mnexec": "mininet",
    "ifconfig": "net-tools",
    "ethtool": "ethtool",
    "ip": "iproute2",
    "unshare": "util-linux",
    "nsenter": "util-linux",
    "setpriv": "util-linux",
}


def add_system_folders() -> None:
    """An ordinary account's PATH lacks the folders of the network programs."""
    folders = os.environ.get("PATH", "").split(os.pathsep)
    if os.geteuid():
        folders += [each for each in ("/usr/sbin", "/sbin") if each not in folders]
    os.environ["PATH"] = os.pathsep.join(folders)


def isolation() -> list[str]:
    """The command under which a program has private namespaces that die with their parent."""
    user = ["--user", "--map-root-user"] if os.geteuid() else []
    private = "--net", "--pid", "--fork", "--kill-child", "--mount-proc"
    return [*DIES_WITH_PARENT, "unshare", *user, *private]


def check_machine(network: Network) -> None:
    if sys.platform != "linux":
        raise InputError("the emulation needs Linux")
    add_system_folders()
    if missing := [program for program in _PACKAGES if not shutil.which(program)]:
        packages = " ".join(sorted({_PACKAGES[program] for program in missing}))
        raise InputError(f"missing {', '.join(missing)}; install with: sudo apt install {packages}")
    if (trial := subprocess.run([*isolation(), "true"], capture_output=True, text=True)).returncode:
        fix = "run it with sudo" if os.geteuid() else "in a container, allow it CAP_SYS_ADMIN"
        raise InputError(f"cannot make private namespaces ({trial.stderr.strip()}); {fix}")
    check_size(network)
    if network.scenario.control.has_routers:
        _check_routers(network)
    if (terminals := (network.terminals - 1).sum() * len(network.scenario.slices)) > MOST_TERMINALS:
        raise InputError(
            f"ground: the stations have {terminals:,} further terminals over all slices, and a "
            f"live run may have {MOST_TERMINALS:,}; lower terminals, or use simulate"
        )
    LinkConditions(network)  # Refuses a trace that cannot be read.
    tables = qlcc_names(network.scenario)
    for name in congestion_controls(network.scenario):
        from emulation.congestion import check_available

        check_available("qlcc" if name in tables else name)


def _check_routers(network: Network) -> None:
    texts = Configurations(network)
    for node in (0, network.nodes - 1):  # A satellite and a station.
        texts.text(node, {})
    if network.scenario.control.command or (frr.PROGRAMS / "zebra").exists():
        return
    # Our scripts install what is missing, and only a scenario says whether that includes FRR.
    setup = os.environ.get("SKYSLICE_SETUP")
    if not setup or subprocess.run([setup, "--routers"]).returncode:
        raise InputError(
            "control.protocol needs FRR; install it with scripts/setup --routers, or with: "
            "sudo apt install --no-install-recommends frr"
        )
