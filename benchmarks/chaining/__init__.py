"""What the chaining benchmarks share."""
