"""Inputs, peers and baselines of the routing benchmarks."""
