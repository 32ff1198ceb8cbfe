"""Multi-commodity flow on paths, for `balanced`."""
