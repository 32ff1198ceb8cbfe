"""Runs the policies that answer the core's requests, here or in worker processes."""
