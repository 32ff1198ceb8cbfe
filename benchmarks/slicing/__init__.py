"""The benchmarks of slicing."""
