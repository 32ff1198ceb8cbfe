"""Dumbbells of kernel TCP, and the experiments that run on them."""
