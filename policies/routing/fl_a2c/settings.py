"""Everything that decides the outcome of training."""

from dataclasses import dataclass

GAMMA = 0.99
#: A hop's reward is minus its delay in this unit, with +1 on delivery and -1 on a drop.
DELAY_UNIT_S = 0.1


@dataclass(frozen=True)
class Training:
    """The rates and the interval are the paper's Table 2; it gives none of the rest."""

    seed: int = 0
    episodes: int = 20
    #: An episode starts with empty queues, at a new moment, with new traffic and failures.
    episode_slots: int = 400
    #: Satellites forward packets for a round, then take `steps` Adam steps of `batch` samples.
    round_slots: int = 20
    steps: int = 2
    batch: int = 24
    actor_rate: float = 3e-4
    critic_rate: float = 5e-4
    entropy: float = 0.03
    #: Taken off the reward for joining a full queue, and in proportion for a shorter one. A packet
    #: that takes the last place gets another dropped, which its own delay would never tell it.
    toll: float = 1.2
    #: T_agg. Two clusters, drawn at random, aggregate this often; 0 is never.
    aggregate_slots: int = 400
    #: μ, the weight of FedProx's pull toward the cluster's last model.
    proximal: float = 0.01

    # The rest are our additions. At their defaults, training is the paper's.

    #: Whether satellites see congestion prices, and pay them.
    priced: bool = False
    #: All satellites, and not only a cluster's, aggregate this often; 0 is never.
    shell_slots: int = 0
    #: What a drop costs beside an unhindered journey. None is -1 in place of +1, for fear of which
    #: packets wander around an overload that nobody can avoid.
    drop: float | None = None
    #: The share of episodes that have the scenario's own traffic, and not random traffic.
    own_traffic: float = 0.0


#: The settings that belong to our additions.
ADDITIONS = ("priced", "shell_slots", "drop", "own_traffic")
#: What `skyslice train fl-a2c` uses. Prices take a while to settle, and do most of the toll's work.
PRICED = Training(
    episodes=10,
    episode_slots=800,
    actor_rate=1e-3,
    critic_rate=1e-3,
    entropy=0.01,
    toll=0.4,
    priced=True,
    shell_slots=100,
    drop=0.3,
)
#: Of the search that follows. See `polish`.
SEARCH_GENERATIONS = 30
