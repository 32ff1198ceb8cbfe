"""The contact plan: which links exist when, and on which ports."""
