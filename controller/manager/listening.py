"""Checks ports and certificates before any app starts: the framework would only log a failure."""

import socket
import ssl
from typing import Any

from skyslice.errors import InputError

_OPENFLOW_PORT = 6653


def check_openflow_port(options: Any) -> None:
    """Listen on one port, where the framework would also take the old 6633."""
    option = "ofp_ssl_listen_port" if options.ctl_cert else "ofp_tcp_listen_port"
    options.set_default(option, _OPENFLOW_PORT)
    check_port(options.ofp_listen_host, options[option], option)


def check_port(host: str, port: int, option: str) -> None:
    """Eventlet would share a port that is taken with whoever has it."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot listen on {host}:{port}: {error}; "
            f"stop what is there, or choose another with --{option.replace('_', '-')}"
        ) from None


def tls_context(options: Any) -> ssl.SSLContext | None:
    if not options.ctl_cert:
        return None
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(options.ca_certs)
        context.load_cert_chain(options.ctl_cert, options.ctl_privkey)
    except OSError as error:
        raise InputError(f"cannot use --ctl-privkey, --ctl-cert and --ca-certs: {error}") from None
    return context


def use_for_every_switch(context: ssl.SSLContext, connections: Any) -> None:
    """Ryu's own server forgets its certificate after the first switch."""
    plain_server = connections.StreamServer

    def server(address: tuple[str, int], handle: Any, **_: Any) -> Any:
        return plain_server(
            address, lambda sock, peer: handle(context.wrap_socket(sock, server_side=True), peer)
        )

    connections.StreamServer = server
