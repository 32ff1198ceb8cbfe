"""The twin as Gymnasium environments.

An agent has a *seat*: one pool of blocks, or one slice's traffic between two stations. In a run,
a copy of the trained agent takes every seat. So a model suits any number of stations, and one
simulation can give a step in many seats at once.
"""
