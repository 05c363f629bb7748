"""Runs a WSGI application on waitress."""

import ipaddress
import logging
import os
import signal
import socket
import sys
import threading
from wsgiref.types import WSGIApplication

from upriver._errors import UsageError, needs_extra

LOOPBACK = "127.0.0.1"


def is_loopback(host: str) -> bool:
    """Whether `host` is a loopback address or `localhost`. No name is resolved."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Server:
    """A bound port. Connections wait until `run` is called."""

    def __init__(self, app: WSGIApplication, listener: socket.socket, max_body: int) -> None:
        with needs_extra("serve", "serving HTTP"):
            from waitress.server import BaseWSGIServer, create_server

            from upriver._recorder.connections import Connection
        # Waitress warns whenever a request waits for a thread, which is normal under load.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        host, self.port = listener.getsockname()[:2]
        self.url = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        self._server = create_server(
            app,
            sockets=[listener],
            threads=16,  # they mostly wait for the disk, and those that wait share one sync
            connection_limit=_most_connections(),
            asyncore_use_poll=True,
            max_request_body_size=max_body,
            ident="upriver",
        )
        assert isinstance(self._server, BaseWSGIServer)  # as there is one socket
        self._server.channel_class = Connection

    def run(self) -> None:
        """Serves until Ctrl-C or SIGTERM."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        self._server.run()


def _most_connections() -> int:
    """Half of the files that a process may open are left for the chains."""
    return 500 if sys.platform == "win32" else min(500, os.sysconf("SC_OPEN_MAX") // 2)


def listen(app: WSGIApplication, host: str, port: int, *, max_body: int = 1 << 20) -> Server:
    """Binds `port`, or a free one if it is 0. Bodies of `max_body` bytes or more are refused."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = (LOOPBACK if host == "localhost" else host, port)
        listener = socket.create_server(address, family=family)
    except (OSError, OverflowError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot listen on {host}, port {port}: {cause}") from None
    return Server(app, listener, max_body)
