"""The three engines that play a scenario, and what they share."""
