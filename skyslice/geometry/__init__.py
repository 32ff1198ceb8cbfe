"""Where satellites and stations are, and which of them can see each other."""
