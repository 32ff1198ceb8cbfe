"""Decides meters and routes. It is given the time and does no I/O, so a model can drive it too."""
