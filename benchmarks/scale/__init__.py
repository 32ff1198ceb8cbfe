"""The inputs and the peer of the `scale` benchmark."""
