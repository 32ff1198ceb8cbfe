"""Federated advantage actor-critic. Only training imports torch."""
