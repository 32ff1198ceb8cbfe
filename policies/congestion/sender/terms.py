"""The units, limits and phases that the parts of the sender share."""

from typing import Any

Sender = Any
Policy = Any
Ack = Any

ONE = 1000
#: Packets = rate × time / SCALE.
SCALE = 1_000_000_000
MIN_RATE = 4_000
MIN_WINDOW = 4
MIN_ROUND_US = 4_000
# A drain sends slowly for a round, and reads those packets' round-trip times in the next.
STARTING, CRUISING, DRAINING, READING = range(4)
#: Drains in a row that must find someone else's queue before the sender competes.
RIVALRY = 2
#: As `layout.PATHS`.
SMALL, SMOOTH, ROUGH = range(3)
