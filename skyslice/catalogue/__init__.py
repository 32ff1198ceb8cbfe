"""Reads the files that describe real constellations and stations, and makes sense of them."""
