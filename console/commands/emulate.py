import ssl
from pathlib import Path
from typing import Annotated

import typer

from console.options import Out, Overrides, ScenarioName, check_duration, open_runnable
from console.verdicts import RequireSla, check_has_sla, exit_if_missed
from skyslice.errors import InputError


def command(
    scenario: ScenarioName = "default",
    controller: Annotated[str, typer.Option(metavar="HOST:PORT")] = "127.0.0.1:6653",
    cli: Annotated[bool, typer.Option("--cli", help="Open Mininet's prompt once ready.")] = False,
    duration: Annotated[
        float | None, typer.Option(help="Wall seconds to run for. By default, until Ctrl-C.")
    ] = None,
    out: Out = None,
    overrides: Overrides = None,
    tls_key: Annotated[Path | None, typer.Option(help="The switches' private key.")] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="The switches' certificate.")] = None,
    tls_ca: Annotated[Path | None, typer.Option(help="Who signed the controller's.")] = None,
    require_sla: RequireSla = False,
) -> None:
    """Run the emulated constellation, for a controller that you start yourself."""
    from console.live import live_run
    from console.notes import print_notes
    from console.progress import attend
    from emulation.relay import ControllerAddress

    check_duration(duration)
    host, _, port = controller.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65_536:
        raise InputError(f"--controller {controller}: write HOST:PORT, such as 127.0.0.1:6653")
    address = ControllerAddress(host.strip("[]"), int(port), _tls(tls_key, tls_cert, tls_ca))
    network = open_runnable(scenario, overrides)
    if require_sla:
        check_has_sla(network.scenario)
    print_notes(network, duration)
    greeting = f"The controller is expected at {address}: ryu-manager controller/app.py"
    folder = attend(live_run(network, out, duration, address, prompt=cli), cli, greeting)
    if require_sla:
        exit_if_missed(folder)


def _tls(
    key: Path | None, certificate: Path | None, authority: Path | None
) -> ssl.SSLContext | None:
    if not (key or certificate or authority):
        return None
    if not (key and certificate and authority):
        raise InputError("TLS needs all of --tls-key, --tls-cert and --tls-ca")
    try:
        context = ssl.create_default_context(cafile=authority)
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise InputError(f"cannot use --tls-key, --tls-cert and --tls-ca: {error}") from None
    return context
