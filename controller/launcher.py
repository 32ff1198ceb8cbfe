"""`ryu-manager`: Ryu's launcher, with its flags, for os-ken, which no longer ships one."""

import importlib
import logging
import os
import signal
import socket
import ssl
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from controller.openflow.ryu_names import answer_to_ryu
from skyslice.errors import InputError
from skyslice.protocol.channel import Failed
from skyslice.protocol.children import has_parent_channel, parent_channel

OWN_APP = "controller.app"
_DEFAULT_PORT = 6653


def main() -> None:
    # `skyslice run` starts it with a channel, to be told why it will not start.
    parent = parent_channel() if has_parent_channel() else None
    try:
        status = _manage()
    except InputError as error:
        print(f"ryu-manager: {error}", file=sys.stderr)
        if parent:
            parent.send(Failed.of(error))
        status = 2
    except KeyboardInterrupt:  # No app has started, so there is nothing to close.
        status = 130
    sys.stdout.flush()
    logging.shutdown()
    os._exit(status)  # os-ken's threads cannot be stopped.


def _manage() -> int:
    # Imported here, so that Ctrl-C during the second that this takes is caught.
    from controller.openflow import framework
    from controller.openflow.framework import CONF

    log = importlib.import_module("os_ken.log")
    importlib.import_module("os_ken.flags")
    importlib.import_module("os_ken.topology.switches")  # For --observe-links.
    cfg = importlib.import_module("os_ken.cfg")
    answer_to_ryu()
    CONF.register_cli_opts(
        [
            cfg.ListOpt("app-lists", default=[], help="application module name to run"),
            cfg.MultiStrOpt("app", positional=True, required=False, default=[], help="apps to run"),
            cfg.StrOpt("pid-file", help="pid file name"),
            cfg.StrOpt("user-flags", help="additional flags file for user applications"),
        ]
    )
    if "--user-flags" in sys.argv[:-1]:
        importlib.import_module("os_ken.utils").import_module(
            sys.argv[sys.argv.index("--user-flags") + 1]
        )
    CONF(project="ryu", prog="ryu-manager", version=f"ryu-manager (os-ken {version('os-ken')})")
    log.init_log()
    framework.listen_safely()
    framework.patch_connections()
    _check_port(CONF)
    _check_certificates(CONF)
    if CONF.pid_file:
        Path(CONF.pid_file).write_text(str(os.getpid()))

    manager = framework.app_manager.AppManager.get_instance()
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        manager.load_apps(
            [_located(manager, name) for name in CONF.app_lists + CONF.app or [OWN_APP]]
        )
        services = manager.instantiate_apps(**manager.create_contexts())
        while all(service.is_alive() for service in services):
            time.sleep(0.5)
    except KeyboardInterrupt:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        for app in manager.applications.values():
            app.close()
        return 0
    return 1


def _located(manager: Any, name: str) -> str:
    """Check that a name holds an app. `controller/app.py` is ours, from any folder."""
    if name == "controller/app.py" and not Path(name).exists():
        return OWN_APP
    if name.endswith(".py") and not Path(name).is_file():
        raise InputError(f"{name}: there is no such file")
    try:
        if manager.load_app(name) is None:
            raise InputError(f"{name}: it defines no app; the class must be defined in that file")
    except (ImportError, SyntaxError) as error:
        raise InputError(f"{name}: cannot be loaded: {error}") from None
    return name


def _check_port(options: Any) -> None:
    """Listen on one port, and fail now if it is taken: the framework would only log that."""
    option = "ofp_ssl_listen_port" if options.ctl_cert else "ofp_tcp_listen_port"
    options.set_default(option, _DEFAULT_PORT)
    address = options.ofp_listen_host, options[option]
    try:
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        socket.create_server(address, family=family).close()
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot listen on {address[0]}:{address[1]}: {error}; "
            f"stop what is there, or choose another with --{option.replace('_', '-')}"
        ) from None


def _check_certificates(options: Any) -> None:
    if options.ctl_cert:
        try:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=options.ca_certs)
            context.load_cert_chain(options.ctl_cert, options.ctl_privkey)
        except OSError as error:
            raise InputError(
                f"cannot use --ctl-privkey, --ctl-cert and --ca-certs: {error}"
            ) from None


if __name__ == "__main__":
    main()
