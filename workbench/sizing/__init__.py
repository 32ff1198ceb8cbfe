"""`skyslice size`: the fewest blocks that meet every SLA."""
