"""`skyslice starris`: sets a surface for one set of channels."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skyslice.errors import InputError, RunError
from workbench.cli.options import AsJson

if TYPE_CHECKING:
    from skyslice.scenario.cells import SurfaceSettings

Elements = Annotated[int | None, typer.Option(help="Elements of the surface.  [default: 64]")]
Antennas = Annotated[int | None, typer.Option(help="Antennas of the base station.  [default: 4]")]
Indoors = Annotated[int | None, typer.Option(help="Users indoors.  [default: 2]")]
Outdoors = Annotated[int | None, typer.Option(help="Users outdoors.  [default: 2]")]
PowerDbm = Annotated[float | None, typer.Option(help="The power budget.  [default: 20]")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Redraws users and channels.")]
#: The options that only a generated scene has a use for.
SCENE_ONLY = ("elements", "antennas", "indoors", "outdoors", "frequency_ghz", "wall_loss_db")


def flag(key: object) -> str:
    return "--" + str(key).replace("_", "-")


def surface_settings(options: dict[str, Any]) -> "SurfaceSettings":
    """Those of a command's options that were given and are settings, checked."""
    from pydantic import ValidationError

    from skyslice.scenario.cells import SurfaceSettings

    given = {key: options.get(key) for key in SurfaceSettings.model_fields}
    try:
        return SurfaceSettings.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{flag(key)} {problem['input']}: " for key in problem["loc"])
        raise InputError(place + problem["msg"].removeprefix("Value error, ")) from None


def command(
    context: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[CHANNELS.npz]", help="Your channels; else a scene is generated."),
    ] = None,
    policy: Annotated[
        str, typer.Option(help="optimiser, ppo, random, reflect-only, off, or module:Class.")
    ] = "optimiser",
    weights: Annotated[Path | None, typer.Option(help="For ppo, in place of its own.")] = None,
    elements: Elements = None,
    antennas: Antennas = None,
    indoors: Indoors = None,
    outdoors: Outdoors = None,
    frequency_ghz: Annotated[float | None, typer.Option(help="[default: 3.5]")] = None,
    wall_loss_db: Annotated[
        float | None, typer.Option(help="Give indoor users a direct link, weaker by this much.")
    ] = None,
    power_dbm: PowerDbm = None,
    noise_dbm: Annotated[float | None, typer.Option(help="At each user.  [default: -107]")] = None,
    mode: Annotated[
        str, typer.Option(help="energy-splitting, mode-switching or time-switching.")
    ] = "energy-splitting",
    coupled_phases: Annotated[
        bool, typer.Option("--coupled-phases", help="An element's two phases differ by 90°.")
    ] = False,
    phase_bits: Annotated[int | None, typer.Option(help="Quantise the phases.")] = None,
    csi_error: Annotated[
        float, typer.Option(help="The share of channel power that the estimates miss.")
    ] = 0,
    min_rate: Annotated[float | None, typer.Option(help="For each user, in bit/s/Hz.")] = None,
    seed: Seed = 1,
    out: Annotated[Path, typer.Option(help="Where the files go.")] = Path("results/surface"),
    as_json: AsJson = False,
) -> None:
    """Set a STAR-RIS for one scene: write its coefficients and powers, and plot coverage."""
    import numpy as np

    from policies.starris import REGISTRY, Rules
    from policies.starris.files import read_channels, write_answer, write_channels
    from policies.starris.scene import Scene, estimate
    from policies.starris.surface import Surface
    from workbench.cli.progress_bar import progress_bar

    settings = surface_settings(context.params)
    layout = min_rates = None
    if file:
        for key in SCENE_ONLY:
            if context.params[key] is not None:
                raise InputError(f"{flag(key)} is for a generated scene; drop it, or drop {file}")
        channels, min_rates = read_channels(file, settings)
        if min_rates is not None and min_rate is not None:
            raise InputError(f"{file} has its own min_rates; drop them, or drop --min-rate")
        known = channels
    else:
        scene, rng = Scene(settings), np.random.default_rng(seed)
        layout = (scene, scene.place(rng, 1)[0])
        channels = scene.fade(rng, layout[1])
        known = estimate(channels, csi_error, rng)
    rules = Rules.of(settings, min_rates)
    with progress_bar("Solving (the first run compiles the solver)"):
        answer = Surface(settings, seed).configure(known, rules)
        rates = answer.rates(channels)
        off = REGISTRY.create("off").configure(channels, Rules())
        from policies.starris.coverage import plot_coverage

        try:
            out.mkdir(parents=True, exist_ok=True)
            write_answer(out / "surface.npz", answer, rates, settings)
            if layout:
                write_channels(out / "scene.npz", known, settings)
            answers = {policy: answer, "no surface": off}
            plot_coverage(out / "coverage.png", channels, answers, layout)
        except OSError as error:
            raise InputError(f"--out {out}: cannot write there ({error}); choose another") from None
    result = {
        "sum_rate": rates.sum(),
        "sum_rate_without_surface": off.rates(channels).sum(),
        "bound": answer.bound,
        "transmit_time": answer.transmit_time,
        "indoor": channels.indoor.tolist(),
        "powers_w": (answer.powers * settings.power_w).tolist(),
        "rates": rates.tolist(),
        "unmet": sorted(
            {*answer.unmet, *np.flatnonzero(rules.short(answer.rates(known))).tolist()}
        ),
    }
    print(
        json.dumps(result) if as_json else _describe(result, out, estimated=known is not channels)
    )
    if unmet := result["unmet"]:
        raise RunError(
            f"{policy} cannot meet the minimum rate of user {', '.join(map(str, unmet))}; its best "
            f"effort is in {out}. Lower the rate, or add elements or power"
        )


def _describe(result: dict[str, Any], out: Path, estimated: bool) -> str:
    lines = ["user  side      power (mW)  bit/s/Hz"]
    users = zip(result["indoor"], result["powers_w"], result["rates"], strict=True)
    for user, (indoor, power_w, rate) in enumerate(users):
        side = "indoors" if indoor else "outdoors"
        lines.append(f"{user:>4}  {side:<8}  {power_w * 1000:>10.2f}  {rate:>8.2f}")
    lines.append(
        f"Sum rate {result['sum_rate']:.2f} bit/s/Hz; "
        f"{result['sum_rate_without_surface']:.2f} with no surface."
    )
    if result["bound"] is not None:
        where = " on the estimated channels" if estimated else ""
        lines.append(f"Upper bound{where}: {result['bound']:.2f}.")
    if result["transmit_time"] is not None:
        lines.append(f"The surface transmits {result['transmit_time']:.1%} of the time.")
    return "\n".join([*lines, f"Coefficients, powers and the coverage plot are in {out}."])
