"""How a run's processes talk: typed messages on a socket."""
