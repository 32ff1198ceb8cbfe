"""QLCC's sender: what it measures each round trip, and how an action sets its pace.

numba compiles this package for the simulator, and `emulation.congestion.translate` turns it into C
for the kernel. So it keeps to whole numbers, `if`, `for` over a range, `min`, `max` and `abs`.
The records and their units are in `layout`.
"""
