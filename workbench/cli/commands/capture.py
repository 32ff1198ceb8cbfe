import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from skyslice.errors import InputError, RunError
from workbench.cli.options import RunFolder
from workbench.engines import check_duration

if TYPE_CHECKING:
    from emulation.live.capture import Capture


def command(
    nodes: Annotated[
        list[str], typer.Argument(help="A link's two ends, or one node for all of its links.")
    ],
    out: Annotated[Path, typer.Option(help="A new file, or - for stdout.")] = Path(
        "capture.pcapng"
    ),
    duration: Annotated[
        float | None, typer.Option(help="Seconds. By default, until Ctrl-C or the run's end.")
    ] = None,
    run: RunFolder = None,
) -> None:
    """Capture a link of the run that is up, for Wireshark."""
    from emulation.live.capture import Capture
    from emulation.live.runs import find_run
    from skyslice.network import Network
    from skyslice.record.folder import SCENARIO_FILE
    from skyslice.scenario import load_scenario

    check_duration(duration, "--duration")
    with find_run(run) as found:
        network = Network(load_scenario(found.status().folder / SCENARIO_FILE))
        with Capture(found, network, nodes) as capture:
            try:
                # Whoever reads the pipe may stop first.
                with suppress(BrokenPipeError), _open(out) as stream:
                    _record(capture, stream, " – ".join(nodes), duration or float("inf"))
            except OSError as error:
                raise RunError(f"cannot write {out}: {error.strerror}") from None


def _open(out: Path) -> BinaryIO:
    if str(out) == "-":
        if sys.stdout.isatty():
            raise InputError("--out -: pipe it to a program, such as wireshark -k -i -")
        return open(sys.stdout.fileno(), "wb", closefd=False)
    try:
        return out.open("xb")
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}; choose another file") from None


def _record(capture: "Capture", stream: BinaryIO, title: str, duration_s: float) -> None:
    from rich.console import Console
    from rich.text import Text

    from emulation.live.capture import PcapngWriter

    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    writer, frames, end_s = PcapngWriter(stream), 0, None
    writer.interface(title)  # Readers refuse a file with no interface, even an empty one.
    with console.status(Text(f"Capturing {title}")) as status:
        for batch in capture.batches():
            end_s = end_s or time.monotonic() + duration_s
            for frame in batch:
                writer.write(*frame)
            stream.flush()
            frames += len(batch)
            status.update(Text(f"Capturing {title}: {frames} frames. Ctrl-C ends it."))
            if signals or time.monotonic() >= end_s:
                break
    console.print(f"{frames} frames captured, {capture.missed} missed by the capture.")
    if not frames:
        console.print("The link was idle or down. Name one node to capture all of its links.")
