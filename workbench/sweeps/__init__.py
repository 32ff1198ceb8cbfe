"""Sweeps: a grid of scenario keys times seeds, run on workers and gathered into one table."""
