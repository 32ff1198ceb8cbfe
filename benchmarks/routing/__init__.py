"""The benchmarks of routing."""
