"""Follows each probe, to tell the machine's delay from the links' and to explain a loss."""

from numba import njit

from emulation.links.tables import Tables


@njit(cache=True, _nrt=False)
def enter_link(t: Tables, slot: int, number: int, now_ns: int) -> None:
    """A probe has come out of a switch."""
    frame = t.frames[slot]
    frame.journey = number % len(t.journeys)
    journey, port = t.journeys[frame.journey], t.ports[frame.port]
    if journey.probe != number:
        journey.probe, journey.on_links_ns = number, 0
    journey.seen_ns, journey.node, journey.dropped = now_ns, port.node, -1
    journey.next_node = t.ports[port.peer].node if port.peer >= 0 and not port.is_cable else -1


@njit(cache=True, _nrt=False)
def cross_link(t: Tables, slot: int, now_ns: int) -> None:
    """A frame, which may be a probe, has reached the far end of its link."""
    frame = t.frames[slot]
    if frame.journey >= 0:
        journey = t.journeys[frame.journey]
        journey.on_links_ns += frame.due_ns - frame.entered_ns
        journey.seen_ns, journey.node, journey.next_node = now_ns, t.ports[frame.peer].node, -1


@njit(cache=True, _nrt=False)
def note_drop(t: Tables, slot: int, cause: int) -> None:
    if t.frames[slot].journey >= 0:
        t.journeys[t.frames[slot].journey].dropped = cause
