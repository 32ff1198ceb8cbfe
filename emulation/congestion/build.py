"""Compiles the BPF program, once for each version of its source."""

import hashlib
import os
import platform
import re
import shutil
import tempfile
from pathlib import Path

from emulation.congestion.translate import translate
from emulation.live.namespaces import call
from skyslice.errors import InputError

SHIM = Path(__file__).with_name("qlcc.bpf.c")
#: As long as an algorithm's name may be. Each run writes its own name over it.
NAME_PLACEHOLDER = "qlcc_??????????"
INSTALL = "install clang and libbpf-dev (scripts/run does), or choose another congestion control"


def kernel_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", platform.release())[:2]))


def compiled_object() -> bytes:
    """The program as an ELF object, from the user's cache if it is there."""
    from policies.congestion import layout
    from policies.congestion.sender import (
        drains,
        estimates,
        learned,
        losses,
        pacing,
        rivals,
        rounds,
    )

    header = translate(
        (drains, estimates, learned, losses, pacing, rivals, rounds),
        {"Sender": layout.SENDER, "Policy": layout.POLICY, "Ack": layout.ACK},
    )
    # Linux 6.10 put two arguments before `cong_control`'s rate sample.
    header += f"\n#define SAMPLE_ARGUMENT {3 if kernel_version() >= (6, 10) else 1}"
    header += f'\n#define NAME_PLACEHOLDER "{NAME_PLACEHOLDER}"\n'
    digest = hashlib.sha256((header + SHIM.read_text()).encode()).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "skyslice")
    if not (target := cache / f"qlcc-{digest}.o").exists():
        if not shutil.which("clang"):
            raise InputError(f"qlcc is compiled for the kernel, and clang is missing; {INSTALL}")
        if not Path("/usr/include/bpf/bpf_helpers.h").exists():
            raise InputError(f"qlcc needs libbpf's headers, which are missing; {INSTALL}")
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            Path(folder, "sender.h").write_text(header)
            built = Path(folder, "qlcc.o")
            flags = ["-O2", "-g", "-fwrapv", "-target", "bpf"]
            call("clang", *flags, "-I", folder, "-c", str(SHIM), "-o", str(built))
            built.replace(target)
    return target.read_bytes()
