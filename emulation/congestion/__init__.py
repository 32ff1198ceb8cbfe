"""Runs QLCC in the kernel's TCP, and says whether a congestion control can be used here."""

from emulation.congestion.kernel import KernelQlcc, check_available

__all__ = ["KernelQlcc", "check_available"]
