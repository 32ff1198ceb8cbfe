"""The benchmarks of service chains."""
