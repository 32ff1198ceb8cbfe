"""What the two slicing benchmarks share."""
