"""The link loop's heap of things that fall due, and its pool of frames."""

from numba import njit

from emulation.live.links.tables import Tables


@njit(cache=True, inline="always")
def release(tables: Tables, slot: int) -> None:
    """Return a frame's buffer to the pool."""
    tables.free[tables.loop[0].free] = slot
    tables.loop[0].free += 1


@njit(cache=True, _nrt=False, forceinline=True)
def push_event(tables: Tables, time_ns: int, what: int) -> None:
    heap, place = tables.events, tables.loop[0].events
    tables.loop[0].events += 1
    while place and heap[(place - 1) // 2, 0] > time_ns:
        parent = (place - 1) // 2
        heap[place, 0], heap[place, 1] = heap[parent, 0], heap[parent, 1]
        place = parent
    heap[place, 0], heap[place, 1] = time_ns, what


@njit(cache=True, _nrt=False, forceinline=True)
def pop_event(tables: Tables) -> int:
    heap, what = tables.events, tables.events[0, 1]
    tables.loop[0].events -= 1
    last, place = tables.loop[0].events, 0
    while 2 * place + 1 < last:
        child = 2 * place + 1
        if child + 1 < last and heap[child + 1, 0] < heap[child, 0]:
            child += 1
        if heap[child, 0] >= heap[last, 0]:
            break
        heap[place, 0], heap[place, 1] = heap[child, 0], heap[child, 1]
        place = child
    heap[place, 0], heap[place, 1] = heap[last, 0], heap[last, 1]
    return what
