"""The live engine: Mininet nodes, Open vSwitch, the link layer, and real traffic."""
