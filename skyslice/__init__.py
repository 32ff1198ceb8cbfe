"""What all parts share: the scenario, geometry, the contact plan, control types and records."""
