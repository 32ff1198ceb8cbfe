"""Allocators, which split a pool of resource blocks among slices, one window at a time."""

from policies.slicing.allocator import REGISTRY, Allocator, make_allocator
from policies.slicing.store import load_states, save_states

__all__ = ["REGISTRY", "Allocator", "load_states", "make_allocator", "save_states"]
