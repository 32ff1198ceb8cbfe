"""Real sockets on the hosts: the scenario's flows, and probes. One process serves them all."""
