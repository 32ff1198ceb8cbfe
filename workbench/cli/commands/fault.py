from typing import Annotated

import typer

from workbench.cli.options import RunFolder


def command(
    kind: Annotated[str, typer.Argument(help="link, satellite, rain, control or controller.")],
    nodes: Annotated[list[str], typer.Argument(help="A link's two ends, or one name.")],
    duration: Annotated[float | None, typer.Option(help="Heal after this many seconds.")] = None,
    fade_db: Annotated[float, typer.Option(help="For rain.")] = 10,
    rain_mm_h: Annotated[float | None, typer.Option(help="For rain, in place of a fade.")] = None,
    effect: Annotated[str, typer.Option(help="For a controller: kill, freeze or cut.")] = "kill",
    heal: Annotated[bool, typer.Option("--heal", help="End this fault.")] = False,
    run: RunFolder = None,
) -> None:
    """Break something in the run that is up, or heal it."""
    from emulation.live.runs import find_run
    from skyslice.protocol.run_socket import SetFault

    fault = {
        "kind": kind,
        "nodes": nodes,
        "duration_s": duration,
        "fade_db": fade_db,
        "rain_mm_h": rain_mm_h,
        "effect": effect,
    }
    with find_run(run) as found:
        t_s = found.ask(SetFault(fault, heal))
    print(f"{kind} {'healed' if heal else 'fault'} at {t_s:.2f} s: {' – '.join(nodes)}")
