"""`full-shell`: the controller with every switch of a large shell."""
