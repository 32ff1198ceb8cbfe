"""The benchmarks of the live network itself."""
