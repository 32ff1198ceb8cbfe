"""How nodes, ports and hosts are numbered. Slices and stations count from 0, in scenario order."""

#: A station's host for slice k is on switch port `HOST_PORTS + k`.
HOST_PORTS = 100
#: The switch port behind which a satellite's chain functions run.
FUNCTION_PORT = 1000
#: A packet on its way into a function carries that function's number, from 1, in these label bits.
FUNCTION_LABEL_MASK = 0xF
#: UDP ports of the emulator's probes. Path probes skip the meters; slice probes do not.
PATH_PROBE_PORT = 28790
SLICE_PROBE_PORT = 28791
#: The UDP and TCP port on which every host takes the scenario's own traffic.
SINK_PORT = 28792
SLICE_PREFIX_BITS = 16


def datapath_id(node: int) -> int:
    return node + 1


def node_of(datapath: int) -> int:
    return datapath - 1


def switch_name(node: int) -> str:
    return f"s{datapath_id(node)}"


def host_port(slice_index: int) -> int:
    return HOST_PORTS + slice_index


def host_address(station: int, slice_index: int) -> str:
    """10.slice.station, each counted from 1, the station in two bytes."""
    return f"10.{slice_index + 1}.{(station + 1) >> 8}.{(station + 1) & 255}"


def host_mac(station: int, slice_index: int) -> str:
    """02:00, then the host's address."""
    return "02:00:" + ":".join(
        f"{int(b):02x}" for b in host_address(station, slice_index).split(".")
    )
