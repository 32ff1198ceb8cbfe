"""A host sends to one made-up neighbour, as it would have too many real ones to be told."""

from numba import njit

from emulation.live.links import packets
from emulation.live.links.tables import Tables
from skyslice.addresses import ANY_NEIGHBOUR, STATION_MASK

#: The last two bytes of the destination's MAC address.
_MAC_END = 4


@njit(cache=True, _nrt=False, forceinline=True)
def find_neighbour(tables: Tables, slot: int) -> None:
    """A frame for the made-up neighbour gets the MAC address of its packet's host or node."""
    frame, data = tables.frames[slot], tables.data[slot]
    if not tables.ports[frame.port].is_cable or packets.two_bytes(data, _MAC_END) != ANY_NEIGHBOUR:
        return
    if packets.is_plain_ip(data, frame.size):
        destination = packets.destination_at(data, packets.ETHERNET_BYTES)
        is_for_a_slice = data[destination + 1]
        mask = tables.radio_settings[0].station_mask if is_for_a_slice else STATION_MASK
        packets.write(data, _MAC_END, 2, packets.two_bytes(data, destination + 2) & mask)
