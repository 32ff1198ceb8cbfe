from typing import Annotated

import typer

from console.options import Out, Overrides, ScenarioName, check_duration, open_runnable
from console.verdicts import RequireSla, check_has_sla, exit_if_missed


def command(
    scenario: ScenarioName = "default",
    duration: Annotated[float, typer.Option(help="Wall seconds to run for, once ready.")] = 90,
    out: Out = None,
    overrides: Overrides = None,
    app: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A Ryu app to run beside Skyslice's.")
    ] = None,
    only_app: Annotated[
        bool, typer.Option("--only-app", help="Run the --app in place of Skyslice's.")
    ] = False,
    require_sla: RequireSla = False,
) -> None:
    """Run the controller and the emulated constellation together."""
    from console.live import live_run
    from console.notes import print_notes
    from console.progress import attend
    from skyslice.errors import InputError

    check_duration(duration)
    if only_app and not app:
        raise InputError("--only-app needs --app FILE")
    apps = [*([] if only_app else ["controller.app"]), *(app or [])]
    network = open_runnable(scenario, overrides)
    if require_sla:
        check_has_sla(network.scenario)
    print_notes(network, duration)
    folder = attend(live_run(network, out, duration, apps=apps))
    if require_sla:
        exit_if_missed(folder)
