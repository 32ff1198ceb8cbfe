"""FL-A2C's training loop: forward packets, learn on board, aggregate at the cluster heads."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from policies.evolution import Mapper
from policies.routing.energy import compute_j, transmit_j
from policies.routing.fl_a2c.a2c import A2C
from policies.routing.fl_a2c.clusters import Cluster, form_clusters, whole_shell
from policies.routing.fl_a2c.experience import Experience, feature_count
from policies.routing.fl_a2c.local import Job, train_cluster
from policies.routing.fl_a2c.models import Models, initial_models
from policies.routing.fl_a2c.settings import DELAY_UNIT_S, Training
from policies.routing.packets.episodes import DAY_S, draw_episode, laser_graph
from policies.routing.packets.forwarders import Greedy
from policies.routing.packets.simulator import PacketSimulator
from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError
from skyslice.network import Network

#: Each satellite's models and optimiser take 0.6 MB, and a round copies them.
MAX_SATELLITES = 2000


class Report(NamedTuple):
    """One episode."""

    #: Over the packets that ended: the mean of their summed rewards, and the share delivered.
    reward: float
    delivered: float
    forwarding_j: float
    learning_j: float
    uploads_j: float


class Trainer:
    """Holds all that training has learnt. Each episode's draws depend only on seed and number."""

    def __init__(self, network: Network, settings: Training, method: A2C | None = None) -> None:
        if network.satellites > MAX_SATELLITES:
            raise InputError(
                f"constellation: {network.satellites} satellites are more than the "
                f"{MAX_SATELLITES} that can be trained; train on a smaller shell, whose weights "
                "serve any other"
            )
        self.network, self.settings, self.method = network, settings, method or A2C()
        times_s = np.linspace(0, DAY_S, 16) / network.scenario.time_scale
        graphs = [laser_graph(network, t_s) for t_s in times_s]
        self.clusters, self._shell = form_clusters(graphs), whole_shell(graphs)
        self.models = initial_models(network.satellites, settings.seed, feature_count(settings))
        #: Each satellite's samples: in all, and since its cluster last aggregated.
        self.samples = np.zeros((2, network.satellites))
        self.reports: list[Report] = []

    def merged_actor(self) -> Floats:
        """One actor for any shell: the mean of the satellites' own, weighted by their samples."""
        return _mean(self.models.actor.weights, self.samples[0])[None]

    def run_episode(self, mapper: Mapper = map, tick: Callable[[], None] = lambda: None) -> Report:
        """`mapper` runs each round's jobs, one for each cluster. `tick` is called after a round."""
        settings, episode = self.settings, len(self.reports)
        episode_rng, rng, lottery = map(
            np.random.default_rng, np.random.SeedSequence([settings.seed, episode]).spawn(3)
        )
        is_own = int((episode + 1) * settings.own_traffic) > int(episode * settings.own_traffic)
        simulator = draw_episode(self.network, episode_rng, is_own)
        experience = Experience(simulator.view.ports.out.shape[1], settings)
        rounds = settings.episode_slots // settings.round_slots
        samples, uploads_j = self.samples[0].sum(), 0.0
        for done in range(episode * rounds, (episode + 1) * rounds):
            self._forward(simulator, experience, done / (settings.episodes * rounds), rng)
            jobs = self._jobs(experience, done, rng)
            for cluster, trained in zip(self.clusters, mapper(train_cluster, jobs), strict=True):
                for stack, part in zip(self.models, trained, strict=True):
                    stack.assign(cluster.members, part)
            self.method.after_round(self.models, done + 1)
            slots, interval = (done + 1) * settings.round_slots, settings.aggregate_slots
            if interval and slots % interval < settings.round_slots:
                for index in lottery.permutation(len(self.clusters))[:2]:
                    uploads_j += self._aggregate(self.clusters[index], simulator)
            if settings.shell_slots and slots % settings.shell_slots < settings.round_slots:
                uploads_j += self._aggregate(self._shell, simulator)
            tick()
        bits = 8 * simulator.settings.packet_bytes * (self.samples[0].sum() - samples)
        self.reports.append(Report(*_outcome(simulator), compute_j(float(bits)), uploads_j))
        return self.reports[-1]

    def _forward(
        self,
        simulator: PacketSimulator,
        experience: Experience,
        done: float,
        rng: np.random.Generator,
    ) -> None:
        actors = Greedy(self.models.actor.weights)
        for _ in range(self.settings.round_slots):
            decisions = simulator.observe()
            scores = self.method.explore(actors(simulator, decisions), done, rng)
            experience.record(simulator, decisions, *simulator.forward(scores))

    def _jobs(self, experience: Experience, rounds: int, rng: np.random.Generator) -> list[Job]:
        """Deal each satellite a random sample of its own decisions, and of nobody else's."""
        steps, batch = self.settings.steps, self.settings.batch
        usable = rng.permutation(self.method.usable(experience, self.settings.round_slots))
        agent = experience.rows["agent"][usable]
        order = np.argsort(agent, kind="stable")
        usable, agent = usable[order], agent[order]
        rank = np.arange(len(agent)) - np.searchsorted(agent, agent)
        usable, agent, rank = (x[rank < steps * batch] for x in (usable, agent, rank))
        shape = (steps, self.network.satellites, batch)
        rows, (target, share) = np.zeros(shape, experience.rows.dtype), np.zeros((2, *shape), "f4")
        place, chosen = (rank % steps, agent, rank // steps), experience.rows.take(usable)
        after = experience.rows.take(np.maximum(0, chosen["after"]))
        rows[place], share[place] = chosen, 1 / batch
        target[place] = self.method.targets(self.models, chosen, after)
        self.samples += np.bincount(agent, minlength=self.network.satellites)

        def job(members: Ints) -> Job:
            models = Models(*(stack.select(members) for stack in self.models))
            own = rows.take(members, 1), target.take(members, 1), share.take(members, 1)
            return Job(self.method, self.settings, models, rounds * steps, *own)

        return [job(cluster.members) for cluster in self.clusters]

    def _aggregate(self, cluster: Cluster, simulator: PacketSimulator) -> float:
        """FedProx at the head (the paper's 27 and 28). Returns the energy of the models' trips."""
        members = cluster.members
        for stack in self.models:
            model = _mean(stack.weights[members], self.samples[1, members])
            stack.weights[members] = stack.anchor[members] = model
        self.samples[1, members] = 0
        bits = sum(8 * stack.weights[0].nbytes for stack in self.models)
        trips_j = 2 * cluster.hops.sum() * transmit_j(bits, simulator.graph.rate_bps).mean()
        return float(trips_j + compute_j(bits * len(members)))


def _mean(weights: Floats, samples: Floats) -> Floats:
    return np.average(weights, axis=0, weights=samples if samples.any() else None).astype("f4")


def _outcome(simulator: PacketSimulator) -> tuple[float, float, float]:
    """Reward, share delivered and energy. A dropped packet counts -1, without its delay."""
    results = simulator.results()
    delivered = results.delivered.sum()
    ended = max(1, results.offered.sum() - simulator.in_flight)
    delay_s = np.nansum(results.delay_s * results.delivered)
    reward = (2 * delivered - ended - delay_s / DELAY_UNIT_S) / ended
    return float(reward), float(delivered / ended), float(results.energy_j.sum())
