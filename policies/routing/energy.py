"""The paper's energy account, with the figures of its Table 1."""

from skyslice.arrays import Floats

TRANSMIT_W = 5000.0
CPU_HZ = 3e9
CYCLES_PER_BIT = 1000.0
#: The chip's effective switched capacitance, κ. The paper gives none; this is the usual figure.
CAPACITANCE = 1e-28


def transmit_j(bits: float, rate_bps: Floats) -> Floats:
    """P·l/B: sending bits over one link."""
    return TRANSMIT_W * bits / rate_bps


def compute_j(bits: float) -> float:
    """κf²Cl: processing bits on board."""
    return CAPACITANCE * CPU_HZ**2 * CYCLES_PER_BIT * bits
