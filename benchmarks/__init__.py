"""Benchmarks. A module with a `run(options)` function is what `scripts/bench NAME` runs."""
