"""Finds the keys that a scenario sets, and that its other settings leave without effect."""

from collections.abc import Iterator
from dataclasses import dataclass

from policies.chaining.placers import LEARNERS
from policies.chaining.placers import REGISTRY as PLACERS
from policies.congestion import qlcc_names
from policies.starris.surface import REGISTRY as SURFACES
from skyslice.contacts.relays import relay_pairs
from skyslice.geometry.walker import default_cutoff_deg
from skyslice.network import Network
from skyslice.scenario import Scenario
from skyslice.scenario.cells import SliceUsers
from skyslice.scenario.links import LinkChange
from skyslice.scenario.section import Section

_LINK_SETTINGS = "rate_mbps", "queue_packets", "loss", "jitter_ms", "trace"


@dataclass(frozen=True)
class InertKey:
    #: Dotted, as `--set` takes it.
    key: str
    #: Completes the sentence "The key has no effect ...".
    reason: str

    def __str__(self) -> str:
        return f"{self.key} has no effect {self.reason}."


def inert_keys(network: Network) -> list[InertKey]:
    """Each such key once, with the first reason that holds."""
    scenario, found = network.scenario, dict[str, InertKey]()
    rules = _sky, _corridor, _handover, _access, _links, _control, _faults, _slices, _chaining
    for rule in (*rules, _cells):
        for key, reason in rule(network):
            if _is_set(scenario, key):
                found.setdefault(key, InertKey(key, reason))
    unused = (f"policies.{name}" for name in scenario.policies if name not in scenario.policy_names)
    return [*found.values(), *(InertKey(key, "as no policy has that name") for key in unused)]


def _is_set(scenario: Scenario, key: str) -> bool:
    """A run's `scenario.json` has every key, so there only one that differs from its default is."""
    *parents, last = key.split(".")
    table: Section | tuple[Section, ...] = scenario
    for part in parents:
        table = table[int(part)] if isinstance(table, tuple) else getattr(table, part)
    if isinstance(table, tuple):
        return True
    # Only a copy with every key has both of these, since one of them must be empty.
    if {"walker", "elements"} <= scenario.constellation.model_fields_set:
        return bool(getattr(table, last) != type(table).model_fields[last].default)
    return last in table.model_fields_set


#: Dotted keys that would have no effect if they were set, each with the reason.
_Findings = Iterator[tuple[str, str]]


def _each(table: str, keys: str, reason: str) -> _Findings:
    return ((f"{table}.{key}", reason) for key in keys.split())


def _has_lasers(network: Network) -> bool:
    return len(network.sky.constellation.links) > 0


def _sky(network: Network) -> _Findings:
    scenario = network.scenario
    walker, cutoff_deg = scenario.constellation.walker, scenario.constellation.polar_cutoff_deg
    cutoff = "constellation.polar_cutoff_deg"
    if not _has_lasers(network):
        yield cutoff, "without lasers"
    if walker and walker.planes == 1:
        keys = "polar_cutoff_deg walker.pattern walker.phasing"
        yield from _each("constellation", keys, "with a single plane")
    if walker and cutoff_deg:
        highest_deg = min(walker.inclination_deg, 180 - walker.inclination_deg)
        if highest_deg <= min(cutoff_deg, default_cutoff_deg(walker.inclination_deg)):
            yield cutoff, f"on orbits that reach only {highest_deg:g}° of latitude"
    if scenario.ground.max_range_km:
        yield "ground.min_elevation_deg", "beside ground.max_range_km, which takes its place"
    if len(network.stations) < 3 and not any(each.chain for each in scenario.slices):
        yield "ground.relays", "without a third station to relay through"


def _corridor(network: Network) -> _Findings:
    table, settings = "constellation.corridor", network.scenario.constellation.corridor
    if settings.satellites:
        yield from _each(table, "whole_up_to margin_hops", "once the corridor lists its satellites")
    elif network.scenario.has_fast_path:
        reason = "on the fast path, where every shell runs whole"
        yield from _each(table, "whole_up_to horizon_s margin_hops", reason)
    elif network.nodes <= settings.whole_up_to:
        reason = f"on a network of {network.nodes} switches, which runs whole"
        yield from _each(table, "horizon_s margin_hops", reason)
    if not _has_lasers(network):
        yield f"{table}.margin_hops", "without lasers"


def _control(network: Network) -> _Findings:
    control = network.scenario.control
    if not control.has_routers:
        yield from _each("control", "timers costs template command", "without routers")
    elif control.command and not control.template:
        yield from _each("control", "timers costs", "beside control.command, without a template")


def _handover(network: Network) -> _Findings:
    scenario, antennas = network.scenario, network.scenario.ground.antennas
    if antennas == "unlimited":
        reason = "with unlimited antennas, which use every satellite in sight"
        yield from _each("handover", "choice interval_s", reason)
    elif not _has_lasers(network):
        pairs = relay_pairs(network.sky.sites, max(1, antennas - 1))
        if len({station for pair in pairs for station in pair}) == len(network.stations):
            reason = "without lasers, where near stations keep a satellite that both can see"
            yield from _each("handover", "choice interval_s", reason)
    if antennas == 1:
        yield "handover.overlap_s", "on a station with one antenna, which breaks its link first"
    if scenario.handover.outage_ms:
        yield "handover.overlap_s", "on handovers with an outage_ms, which break the link first"
    if not qlcc_names(scenario):
        yield "handover.hints", 'unless some traffic has congestion = "qlcc"'


def _access(network: Network) -> _Findings:
    if not network.pop_of:
        keys = "gateway_antennas fibre_stretch pop_gateway_km"
        yield from _each("ground", keys, "without gateways and PoPs")
        yield from _each("links", "feeder fibre", "without gateways and PoPs")
    if not network.scenario.access.reconfigure_every_s:
        keys = "spike_ms reconfigure_at_s change_share"
        yield from _each("access", keys, "without reconfigure_every_s")


def _links(network: Network) -> _Findings:
    if not _has_lasers(network):
        yield from _each("links.isl", "rate_mbps queue_packets loss jitter_ms", "without lasers")
    for index, change in enumerate(network.scenario.links.changes):
        if all(getattr(change, key) is None for key in _LINK_SETTINGS):
            yield f"links.changes.{index}", f"without one of {', '.join(_LINK_SETTINGS)}"
        elif not _matches_a_link(network, change):
            yield f"links.changes.{index}", "as the network has no such link"


def _matches_a_link(network: Network, change: LinkChange) -> bool:
    nodes = {network.node(name, "links.changes") for name in change.between}
    roles = network.roles
    if change.kind in ("feeder", "fibre") or any(
        roles.is_gateway(n) or roles.is_pop(n) for n in nodes
    ):
        return bool(network.pop_of)
    stations = sum(network.roles.is_station(node) for node in nodes)
    on_the_ground = stations <= 1 and len(nodes) - stations <= 1
    on_a_laser = any(nodes <= {a, b} for a, b in network.sky.constellation.links.tolist())
    return (on_the_ground and change.kind != "isl") or (on_a_laser and change.kind != "ground")


def _faults(network: Network) -> _Findings:
    scenario = network.scenario
    for index, fault in enumerate(scenario.faults):
        if fault.kind != "controller":
            yield f"faults.{index}.effect", f"on a {fault.kind} fault; it is for a controller's"
        if fault.kind != "rain":
            reason = f"on a {fault.kind} fault; only rain fades"
            yield from _each(f"faults.{index}", "fade_db rain_mm_h", reason)
        elif fault.rain_mm_h:
            yield f"faults.{index}.fade_db", "beside rain_mm_h, which takes its place"
    drawn = scenario.random_faults
    if drawn and set(drawn.kinds) == {"link"} and not _has_lasers(network):
        yield "random_faults", "without lasers, the only links that it cuts"


def _slices(network: Network) -> _Findings:
    scenario = network.scenario
    for index, each in enumerate(scenario.slices):
        if len({other.priority for other in scenario.slices}) == 1:
            yield f"slices.{index}.priority", "unless another slice has a different one"
        if each.sla and each.sla.rtt_ms is None:
            yield f"slices.{index}.sla.percentile", "without rtt_ms"
        for number, traffic in enumerate(each.traffic):
            if getattr(traffic, "protocol", None) == "udp":
                yield f"slices.{index}.traffic.{number}.congestion", 'without protocol = "tcp"'
    if set(scenario.slicing.shadow) == {scenario.slicing.allocator}:
        yield "slicing.shadow", "as it names only the allocator that acts"
    if len(network.stations) == 1:
        reason = "with a single station, as probes go between two"
        yield from _each("probes", "path_interval_ms slice_interval_ms", reason)


def _chaining(network: Network) -> _Findings:
    scenario, placer = network.scenario, network.scenario.chaining.placer
    if not any(each.chain for each in scenario.slices):
        keys = " ".join(type(scenario.chaining).model_fields)
        yield from _each("chaining", keys, "unless a slice has a chain")
    # A user's own placer is given the whole table, and may read any of it.
    if placer in PLACERS.builtin and placer not in LEARNERS:
        yield from _each("chaining", "weights learning_steps", 'without placer = "taca"')


def _cells(network: Network) -> _Findings:
    scenario = network.scenario
    for index, cell in enumerate(scenario.cells):
        table = f"cells.{index}"
        users = [cell.users.get(each.name, SliceUsers()) for each in scenario.slices]
        if cell.policy == "off":
            keys = "elements coupled_phases phase_bits"
            yield from _each(table, keys, 'while the surface\'s policy is "off"')
        if cell.policy in SURFACES.builtin and cell.policy != "ppo":
            yield f"{table}.weights", 'without policy = "ppo"'
        if cell.mode != "energy-splitting":
            yield f"{table}.coupled_phases", f"under {cell.mode}, where no element serves two sides"
        if not any(cell.indoors if each.indoors is None else each.indoors for each in users):
            yield f"{table}.wall_loss_db", "without users indoors"
        for key in SliceUsers.model_fields:
            if all(getattr(each, key) is not None for each in users):
                yield f"{table}.{key}", "as users gives every slice its own"
