"""The benchmarks of congestion control."""
