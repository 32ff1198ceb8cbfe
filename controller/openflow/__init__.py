"""Turns plans into OpenFlow 1.3, and counters into observations."""
