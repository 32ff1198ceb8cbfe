"""The OpenFlow framework that is running this process: Ryu 4.34, or os-ken, its maintained fork."""

import importlib
import resource
import socket
import sys
from typing import Any

from skyslice.errors import InputError

NAME = "ryu" if "ryu.base.app_manager" in sys.modules else "os_ken"
LOOPBACK = "127.0.0.1"


def load(module: str) -> Any:
    return importlib.import_module(f"{NAME}.{module}")


app_manager = load("base.app_manager")
connections = load("controller.controller")
events = load("controller.ofp_event")
handler = load("controller.handler")
hub = load("lib.hub")
ofp = load("ofproto.ofproto_v1_3")
parser = load("ofproto.ofproto_v1_3_parser")
nicira = load("ofproto.nicira_ext")
CONF = load("cfg").CONF
App: Any = getattr(app_manager, "RyuApp", None) or app_manager.OSKenApp
#: Stands in for a switch when a message is serialised.
PROTOCOL = load("ofproto.ofproto_protocol").ProtocolDesc(ofp.OFP_VERSION)


def listen_safely() -> None:
    """Listen on loopback unless told otherwise, and refuse half a TLS configuration.

    Left alone, the framework listens on every interface, and takes a key without a certificate
    to mean plain TCP.
    """
    CONF.set_default("ofp_listen_host", LOOPBACK)
    given = {
        "--ctl-privkey": CONF.ctl_privkey,
        "--ctl-cert": CONF.ctl_cert,
        "--ca-certs": CONF.ca_certs,
    }
    missing = [flag for flag, path in given.items() if not path]
    if missing and (len(missing) < len(given) or CONF.ofp_ssl_listen_port):
        raise InputError(f"TLS also needs {' and '.join(missing)}")


def ask_with_features(questions: bytes) -> None:
    """Send these right behind each request for a switch's features.

    The framework would first let two round trips pass, while a restarted satellite has no rules.
    """
    send = connections.Datapath.send_msg

    def send_then_ask(datapath: Any, message: Any, *more: Any, **named: Any) -> Any:
        sent = send(datapath, message, *more, **named)
        if isinstance(message, parser.OFPFeaturesRequest) and datapath.id is None:
            datapath.send(questions)
        return sent

    connections.Datapath.send_msg = send_then_ask


def patch_connections() -> None:
    """Fix two faults by which one peer can harm the other switches, and make room for many.

    These patches and `ask_with_features` reach into the framework, so setup.cfg bounds its version.
    """
    if hasattr(connections.Datapath, "is_patched"):
        return
    connections.Datapath.is_patched = True
    receive = connections.Datapath._recv_loop
    parse = connections.ofproto_parser.msg

    def checked(datapath: Any, version: int, kind: int, size: int, xid: int, data: bytes) -> Any:
        # A hello element of length zero would loop the parser for ever.
        offset = ofp.OFP_HEADER_SIZE
        while kind == ofp.OFPT_HELLO and offset < size:
            if not (length := int.from_bytes(data[offset + 2 : offset + 4], "big")):
                raise ConnectionAbortedError("a hello element has no length")
            offset += length
        return parse(datapath, version, kind, size, xid, data)

    def receive_then_close(datapath: Any) -> None:
        # os-ken cannot kill its sending thread, which would wait for ever and hide the hang-up.
        try:
            receive(datapath)
        finally:
            datapath.close()
            datapath.send(b"", close_socket=True)

    def serve_many(server: Any) -> None:
        # The framework's backlog of 50 strands most of a large shell's switches as they all dial.
        server.server.listen(socket.SOMAXCONN)
        # Each switch is an open file, and most accounts start with room for 1,024.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        serve(server)

    serve, hub.StreamServer.serve_forever = hub.StreamServer.serve_forever, serve_many
    connections.ofproto_parser.msg = checked
    connections.Datapath._recv_loop = receive_then_close
