from typing import Annotated

import typer

from workbench.cli.options import Out, Overrides, ScenarioName
from workbench.cli.verdicts import RequireSla, check_has_sla, exit_if_missed
from workbench.engines import check_duration


def command(
    scenario: ScenarioName = "default",
    duration: Annotated[float, typer.Option(help="Wall seconds to run for, once ready.")] = 90,
    out: Out = None,
    overrides: Overrides = None,
    app: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="A Ryu app, as a file or a module, to run beside Skyslice's."
        ),
    ] = None,
    only_app: Annotated[
        bool, typer.Option("--only-app", help="Run the --app in place of Skyslice's.")
    ] = False,
    observe_links: Annotated[
        bool, typer.Option("--observe-links", help="Let ryu.topology discover links, for --app.")
    ] = False,
    wsapi_port: Annotated[
        int | None, typer.Option(min=1, max=65_535, help="For a REST --app; 8080 by default.")
    ] = None,
    require_sla: RequireSla = False,
) -> None:
    """Run the controller and the emulated constellation together."""
    import skyslice
    from skyslice.control.names import OWN_APP
    from workbench.cli.live_view import show_live_run
    from workbench.cli.terminal import print_lines

    check_duration(duration, "--duration")
    flags = ["--observe-links"] if observe_links else []
    flags += [f"--wsapi-port={wsapi_port}"] if wsapi_port else []
    if (only_app or flags) and not app:
        raise skyslice.InputError(f"{flags[0] if flags else '--only-app'} needs --app FILE")
    if require_sla:
        check_has_sla(skyslice.load(scenario, overrides or ()))
    apps = [*flags, *([] if only_app else [OWN_APP]), *(app or [])]
    starting = skyslice.start(
        scenario,
        duration,
        overrides=overrides or (),
        controller=apps,
        wait=False,
        out=out,
        advise=print_lines,
    )
    run = show_live_run(starting)
    if require_sla:
        exit_if_missed(run)
