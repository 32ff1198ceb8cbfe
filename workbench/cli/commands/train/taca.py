"""`skyslice train taca`: a source policy for the `taca` placer."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skyslice.errors import InputError, blaming
from workbench.cli.commands.chain import required_chains
from workbench.cli.options import Overrides
from workbench.cli.training import OwnScenario, Seed, check_out, own_network, trained_on

if TYPE_CHECKING:
    from policies.chaining.problem import Problem
    from policies.chaining.weights import Source
    from skyslice.network import Network

#: A scenario's moments are spread over about one orbit, in scenario seconds.
MOMENTS, SPAN_S = 96, 6000
#: Without a scenario: so many random networks, each at these times.
NETWORKS, RANDOM_TIMES_S = 60, (0, 30, 60, 120, 130, 230)
PAPER_STEPS, GUIDE_STEPS = 200_000, 16_000


def command(
    context: typer.Context,
    scenario: OwnScenario = None,
    out: Annotated[Path, typer.Option(help="Where the weights go.")] = Path("taca.safetensors"),
    steps: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10**9,
            help=f"Placements to try.  [default: {GUIDE_STEPS}, or {PAPER_STEPS} with --paper]",
        ),
    ] = None,
    source: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Transfer from these weights.")
    ] = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="Train the paper's weights for each chain, not a guide.")
    ] = False,
    seed: Seed = 1,
    overrides: Overrides = None,
) -> None:
    """Learn to place chains: a scenario's, at moments over an orbit, or random ones."""
    check_out(out)

    import numpy as np

    from policies.chaining import guide_training, training
    from policies.chaining.guide import GREEDY
    from policies.chaining.weights import Source, load_weights, save_weights
    from workbench.cli.progress_bar import progress_bar, tracked

    network, rng = own_network(scenario, overrides), np.random.default_rng(seed)
    with blaming(scenario or "without a scenario"):
        chains = required_chains(network).chains.values() if network else ()
    start = load_weights(source, chains) if source else Source(None if paper else GREEDY, {})
    if paper and start.guide is not None:
        raise InputError(f"--source {source}: is a guide, from which --paper cannot transfer")
    if network:
        with blaming(str(scenario)):
            problems = _own_problems(network, are_placed=start.guide is not None)
    elif start.guide is None:
        raise InputError("the paper's weights belong to a scenario's chains; name the scenario")
    else:
        networks = (
            guide_training.random_network(rng) for _ in tracked(range(NETWORKS), "Planning")
        )
        problems = [p for each in networks for p in guide_training.flown(each, RANDOM_TIMES_S)]
    unseen = problems[4::5] or problems
    seen = [problem for index, problem in enumerate(problems) if index % 5 != 4]
    if start.guide is None:
        by_chain = training.train(
            seen, steps or PAPER_STEPS, rng, start.by_chain, lambda each: tracked(each, "Training")
        )
        trained = Source(None, by_chain)
    else:
        generations = max(1, (steps or GUIDE_STEPS) // (2 * guide_training.EPISODES))
        with progress_bar("Training", generations) as show:
            done = count(1)
            guide = guide_training.train_guide(
                seen, generations, seed, start.guide, lambda: show(next(done))
            )
        trained = Source(guide, {})
    save_weights(out, trained, trained_on(context, network))
    _compare(unseen, trained)
    print(f'Saved {out}. To use it, set placer = "taca" and weights = "{out}" under [chaining].')


def _own_problems(network: "Network", are_placed: bool) -> list["Problem"]:
    """`are_placed` gives each the functions' hosts of the moment before, as in a run."""
    import numpy as np

    from policies.chaining.guide_training import flown
    from policies.chaining.search import Search
    from policies.chaining.training import moments
    from workbench.cli.progress_bar import tracked

    times_s = np.linspace(0, SPAN_S / network.scenario.time_scale, MOMENTS).tolist()
    problems = moments(network, tracked(times_s, "Planning"))
    if not problems[0].fits(decision := Search().place(problems[0])):
        raise InputError(required_chains(network).refusal(problems[0], decision))
    return list(flown(network, times_s)) if are_placed else problems


def _compare(problems: list["Problem"], source: "Source") -> None:
    import numpy as np

    from policies.chaining.search import Search
    from policies.chaining.taca_placer import new_learner
    from workbench.cli.progress_bar import tracked

    rng = np.random.default_rng(0)
    learned = [p.delay_s(new_learner(p, source, rng).decide()) for p in problems]
    searched = [p.delay_s(Search().place(p)) for p in tracked(problems, "Comparing")]
    print(
        f"At {len(problems)} moments that were not trained on, the median delay is "
        f"{1e3 * np.quantile(learned, 0.5, method='lower'):.2f} ms from these weights alone "
        f"({np.isinf(learned).sum()} overloaded), and "
        f"{1e3 * np.quantile(searched, 0.5, method='lower'):.2f} ms by search."
    )
