"""Train a learned policy and save its weights."""
