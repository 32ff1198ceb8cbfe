"""The packet engine: single packets, and a routing decision at each hop."""
