"""A chain's functions, as real processes beside the satellites' switches."""
