"""What the two STAR-RIS benchmarks share."""
