"""How a rule matches the addresses of IPv4 and IPv6. All are given as IPv4 numbers."""

from dataclasses import dataclass
from ipaddress import IPv6Address
from typing import Any

from skyslice.addresses import IPV4_MAC, IPV6_MAC, SLICE_MASK, dotted, in_ipv6, mac_of

WHOLE = 0xFFFF_FFFF
Match = dict[str, Any]


@dataclass(frozen=True)
class Family:
    #: As in the names of OpenFlow's fields.
    name: str
    eth_type: int
    #: What its frames' destination MAC addresses start with.
    mac_head: str

    @property
    def marked(self) -> Match:
        """Its frames, even while they have labels."""
        return {"eth_dst": (mac_of(0, self.mac_head), mac_of(0, "ff:ff"))}

    def sent_by(self, address: int, mask: int = WHOLE) -> Match:
        return {"eth_type": self.eth_type, f"{self.name}_src": self._masked(address, mask)}

    def to(self, address: int, mask: int = WHOLE) -> Match:
        return {"eth_type": self.eth_type, f"{self.name}_dst": self._masked(address, mask)}

    def into(self, subnet: int) -> Match:
        """By both destination addresses, so that a host cannot borrow another slice's routes."""
        by_mac = mac_of(subnet, self.mac_head), mac_of(SLICE_MASK, "ff:ff")
        return self.to(subnet, SLICE_MASK) | {"eth_dst": by_mac}

    def _masked(self, address: int, mask: int) -> str | tuple[str, str]:
        value, mask_text = dotted(address), dotted(mask)
        if self is IPV6:
            value, mask_text = in_ipv6(value), str(IPv6Address(2**128 - 1 - WHOLE + mask))
        return value if mask == WHOLE else (value, mask_text)


IPV4, IPV6 = FAMILIES = Family("ipv4", 0x0800, IPV4_MAC), Family("ipv6", 0x86DD, IPV6_MAC)


def to_mac(address: int, mask: int = WHOLE) -> Match:
    """The frames of either family that are for this address."""
    return {"eth_dst": (mac_of(address, "00:00"), mac_of(mask, "00:00"))}
