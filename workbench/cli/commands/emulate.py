import ssl
from pathlib import Path
from typing import Annotated

import typer

from skyslice.errors import InputError
from workbench.cli.options import Out, Overrides, ScenarioName
from workbench.cli.verdicts import RequireSla, check_has_sla, exit_if_missed
from workbench.engines import check_duration

_USUAL = "127.0.0.1:6653"


def command(
    scenario: ScenarioName = "default",
    controller: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST:PORT", help=f"{_USUAL} by default. Repeat it for each standby."),
    ] = None,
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
    import skyslice
    from emulation.live.relay import ControllerAddress
    from workbench.cli.live_view import show_live_run
    from workbench.cli.terminal import print_lines

    check_duration(duration, "--duration")
    tls = _tls(tls_key, tls_cert, tls_ca)
    addresses = [ControllerAddress(*_host_and_port(each), tls) for each in controller or [_USUAL]]
    if require_sla:
        check_has_sla(skyslice.load(scenario, overrides or ()))
    starting = skyslice.start(
        scenario,
        duration,
        overrides=overrides or (),
        controller=addresses,
        prompt=cli,
        wait=False,
        out=out,
        advise=print_lines,
    )
    greeting = f"The controller is expected at {addresses[0]}: ryu-manager controller/app.py"
    run = show_live_run(starting, cli, greeting)
    if require_sla:
        exit_if_missed(run)


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65_536:
        raise InputError(f"--controller {address}: write HOST:PORT, such as {_USUAL}")
    return host.strip("[]"), int(port)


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
