"""The benchmarks of STAR-RIS."""
