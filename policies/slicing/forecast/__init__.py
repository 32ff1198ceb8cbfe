"""`forecast`: learns each slice's demand distribution online, and holds δ by feedback."""
