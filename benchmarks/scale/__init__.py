"""`scale`: geometry, routes and rules at the size of real shells."""
