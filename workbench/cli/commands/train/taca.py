"""`skyslice train taca`: a source policy for the `taca` placer."""

from pathlib import Path
from typing import Annotated

import typer

from skyslice.errors import InputError, blaming
from workbench.cli.commands.chain import required_chains
from workbench.cli.options import Overrides, ScenarioName
from workbench.engines import open_network

#: The moments to train at are spread over about one orbit, in scenario seconds.
MOMENTS, SPAN_S = 48, 6000


def command(
    scenario: ScenarioName,
    out: Annotated[Path, typer.Option(help="Where the weights go.")] = Path("taca.safetensors"),
    steps: Annotated[int, typer.Option(min=1, max=10**9, help="Slots of 10 ms.")] = 200_000,
    source: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Transfer from these weights.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Learn to place a scenario's chains, at moments spread over an orbit."""
    import numpy as np

    from policies.chaining.search import Search
    from policies.chaining.taca import Taca
    from policies.chaining.taca_placer import join_policy
    from policies.chaining.training import moments, train
    from policies.chaining.weights import load_weights, save_weights
    from workbench.cli.progress_bar import tracked

    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"--out {out}: name a file in a folder that exists")
    network = open_network(scenario, overrides)
    with blaming(scenario):
        chains = required_chains(network)
    weights = load_weights(source, chains.chains.values()) if source else {}
    times_s = np.linspace(0, SPAN_S / network.scenario.time_scale, 2 * MOMENTS)
    with blaming(scenario):
        problems = moments(network, tracked(times_s.tolist(), "Planning"))
        if not problems[0].fits(decision := Search().place(problems[0])):
            raise InputError(chains.refusal(problems[0], decision))
    rng = np.random.default_rng(network.scenario.seed)
    seen, unseen = problems[::2], problems[1::2] or problems
    weights = train(seen, steps, rng, weights, lambda visits: tracked(visits, "Training"))
    save_weights(out, weights)

    learned = [p.delay_s(Taca(p, rng, join_policy(p, weights)).decide()) for p in unseen]
    searched = [p.delay_s(Search().place(p)) for p in tracked(unseen, "Comparing")]
    print(
        f"At {len(unseen)} moments between those trained on, the median delay is "
        f"{1e3 * np.quantile(learned, 0.5, method='lower'):.2f} ms from these weights alone "
        f"({np.isinf(learned).sum()} overloaded), and "
        f"{1e3 * np.quantile(searched, 0.5, method='lower'):.2f} ms by search.\n"
        f'Saved {out}. To use it, set placer = "taca" and weights = "{out}" under [chaining].'
    )
