"""Follows each probe, to tell the machine's delay from the links' and to explain a loss."""

from numba import njit

from emulation.live.links.tables import Tables


@njit(cache=True, _nrt=False, forceinline=True)
def enter_link(tables: Tables, slot: int, number: int, now_ns: int) -> None:
    """A probe has come out of a switch."""
    frame = tables.frames[slot]
    frame.journey = number % len(tables.journeys)
    journey, port = tables.journeys[frame.journey], tables.ports[frame.port]
    if journey.probe != number:
        journey.probe, journey.on_links_ns = number, 0
    journey.seen_ns, journey.node, journey.dropped = now_ns, port.node, -1
    journey.next_node = tables.ports[port.peer].node if port.peer >= 0 and not port.is_cable else -1


@njit(cache=True, _nrt=False, forceinline=True)
def cross_link(tables: Tables, slot: int, now_ns: int) -> None:
    """A frame, which may be a probe, has reached the far end of its link."""
    frame = tables.frames[slot]
    if frame.journey >= 0:
        journey = tables.journeys[frame.journey]
        journey.on_links_ns += frame.due_ns - frame.entered_ns
        journey.seen_ns, journey.node, journey.next_node = now_ns, tables.ports[frame.peer].node, -1


@njit(cache=True, _nrt=False, forceinline=True)
def note_drop(tables: Tables, slot: int, cause: int) -> None:
    if tables.frames[slot].journey >= 0:
        tables.journeys[tables.frames[slot].journey].dropped = cause


@njit(cache=True, _nrt=False, forceinline=True)
def leave_radio(tables: Tables, slot: int, waited_ns: int, now_ns: int) -> None:
    if tables.frames[slot].journey >= 0:
        journey = tables.journeys[tables.frames[slot].journey]
        journey.on_links_ns += waited_ns
        journey.seen_ns = now_ns
