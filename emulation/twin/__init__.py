"""A fluid model of the live network: it takes the controller's plans, and gives it counters."""
