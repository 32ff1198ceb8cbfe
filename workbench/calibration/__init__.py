"""`skyslice calibrate`: fits the access model to a log of pings."""
