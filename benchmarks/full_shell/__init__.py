"""What `full-shell` is made of: the switches, the checks on them, and the trial itself."""
