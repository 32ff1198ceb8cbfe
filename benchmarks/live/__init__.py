"""What the benchmarks on the live network share."""
