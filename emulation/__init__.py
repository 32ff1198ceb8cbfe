"""The live constellation: Mininet nodes, the link layer, and traffic."""
