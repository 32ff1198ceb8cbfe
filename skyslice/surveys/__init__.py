"""What a network's contact plan comes to over time: coverage, route stretch, the corridor."""
