"""The fast path: the link loop forwards by a copy of each switch's rules.

Open vSwitch keeps the real tables, and gets every frame that the copy cannot settle exactly.
`agent`, `mirror` and `store` make the copy. `forwarding` is what the loop does with it.
"""
