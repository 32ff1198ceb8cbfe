"""The inside of a run's private namespaces. `launch.Emulation` starts it."""

from emulation.live.sandbox import main
from skyslice.protocol.children import parent_channel

main(parent_channel())
