"""What a user should know about a scenario before a run, and about its figures afterwards."""
