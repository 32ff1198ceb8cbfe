"""`ryu-manager`: runs users' apps in the real Ryu, and ours alone in os-ken, its fork."""

import importlib
import io
import logging
import os
import sys
from contextlib import redirect_stderr
from importlib.metadata import version
from pathlib import Path
from typing import Any

from controller.manager import apps, listening, ryu_package
from controller.manager.stopping import StopSignals, close_ryu_apps
from skyslice.control.names import OWN_APP
from skyslice.errors import InputError, RunError

_LOOK_S = 0.1


def main() -> None:
    signals = StopSignals()
    is_ryu = apps.need_ryu(sys.argv[1:])
    try:
        try:
            release = _import_ryu() if is_ryu else _import_os_ken()
        finally:
            # Only now, as eventlet cannot patch a process that has imported pydantic.
            from skyslice.protocol import channel, children

            # `skyslice run` starts it with a channel, to be told why it will not start.
            parent = children.parent_channel() if children.has_parent_channel() else None
        status = _manage(signals, release, is_ryu, is_for_a_run=parent is not None)
    except (InputError, RunError) as error:
        print(f"ryu-manager: {error}", file=sys.stderr)
        if parent:
            parent.send(channel.Failed.of(error))
        status = 2 if isinstance(error, InputError) else 1
    sys.stdout.flush()
    logging.shutdown()
    os._exit(status)  # os-ken's threads cannot be stopped.


def _manage(signals: StopSignals, release: str, is_ryu: bool, is_for_a_run: bool) -> int:
    from controller.openflow import framework

    options = _read_options(framework, release)
    _prepare_to_listen(framework, is_ryu)
    if options.pid_file:
        Path(options.pid_file).write_text(str(os.getpid()))
    names = [name for word in options.app_lists + options.app for name in word.split(",")]
    if is_for_a_run and not names:
        raise InputError(f"no app is named among {' '.join(sys.argv[1:])}")

    manager = framework.app_manager.AppManager.get_instance()
    with apps.explaining_failures():
        apps.load(manager, names or [OWN_APP])
        # It listens for switches, and is otherwise loaded only for an app that handles them.
        listener = f"{framework.NAME}.controller.ofp_handler"
        if is_for_a_run and listener not in manager.applications_cls:
            manager.load_apps([listener])
        contexts = manager.create_contexts()
        rest = _rest_server(manager, options) if is_ryu else None
        services = manager.instantiate_apps(**contexts)
    if rest:
        services.append(framework.hub.spawn(rest))

    signals.wait_for_apps()
    while not signals.has_come and any(not s.dead if is_ryu else s.is_alive() for s in services):
        framework.hub.sleep(_LOOK_S)
    if is_ryu:
        close_ryu_apps(manager, framework.hub)
    else:  # Its own `close` would wait for threads that it cannot stop.
        for app in manager.applications.values():
            app.close()
    return 0 if signals.has_come or is_ryu else 1


def _import_ryu() -> str:
    ryu_package.activate()
    importlib.import_module("ryu.cmd.manager")  # It turns sockets green, and declares the flags.
    if "--enable-debugger" not in sys.argv:
        with redirect_stderr(io.StringIO()):  # Eventlet complains of a lock of Ryu's own.
            importlib.import_module("ryu.lib.hub").patch(thread=True)
    return f"Ryu {ryu_package.VERSION}"


def _import_os_ken() -> str:
    """It has no launcher, so the flags that Ryu's declares are declared here."""
    from os_ken import cfg

    importlib.import_module("os_ken.flags")
    importlib.import_module("os_ken.topology.switches")  # For --observe-links.
    cfg.CONF.register_cli_opts(
        [
            cfg.ListOpt("app-lists", default=[], help="application module name to run"),
            cfg.MultiStrOpt("app", positional=True, required=False, default=[], help="apps to run"),
            cfg.StrOpt("pid-file", help="pid file name"),
            cfg.StrOpt("user-flags", help="additional flags file for user applications"),
            cfg.StrOpt("wsapi-host", help="where Ryu's REST apps listen (default 127.0.0.1)"),
            cfg.IntOpt("wsapi-port", help="the port of Ryu's REST apps (default 8080)"),
        ]
    )
    return f"os-ken {version('os-ken')}"


def _read_options(framework: Any, release: str) -> Any:
    log = framework.load("log")
    if "--user-flags" in sys.argv[:-1]:
        with apps.explaining_failures():
            framework.load("utils").import_module(sys.argv[sys.argv.index("--user-flags") + 1])
    framework.CONF(project="ryu", prog="ryu-manager", version=f"ryu-manager ({release})")
    log.init_log()
    return framework.CONF


def _prepare_to_listen(framework: Any, is_ryu: bool) -> None:
    framework.listen_safely()
    framework.CONF.set_default("wsapi_host", framework.LOOPBACK)
    framework.patch_connections()
    listening.check_openflow_port(framework.CONF)
    if (context := listening.tls_context(framework.CONF)) and is_ryu:
        listening.use_for_every_switch(context, framework.connections)


def _rest_server(manager: Any, options: Any) -> Any:
    """None unless an app has asked for one."""
    wsgi = importlib.import_module("ryu.app.wsgi")
    if wsgi.WSGIApplication in manager.contexts_cls.values():
        listening.check_port(options.wsapi_host, options.wsapi_port, "wsapi_port")
    return wsgi.start_service(manager)


if __name__ == "__main__":
    main()
