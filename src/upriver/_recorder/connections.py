"""Two things that waitress does not do: close idle connections when full, and answer gRPC."""

import logging
import socket
from operator import attrgetter
from typing import Any

from waitress.channel import HTTPChannel

GRPC_REMEDY = (
    "this port speaks OTLP over HTTP/1.1, not gRPC; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, "
    "or use the Collector's otlp_http exporter"
)
_HTTP2_PREFACE = b"PRI * HTTP/2.0"
_UNIMPLEMENTED = "12"  # a gRPC status that clients do not retry
_SPARE = 16  # connections; waitress stops accepting at its limit, so room is made before that


class Connection(HTTPChannel):
    """One client's connection. Waitress calls these methods on its own thread."""

    def __init__(
        self, server: Any, sock: socket.socket, addr: Any, adj: Any, map: Any = None
    ) -> None:
        _make_room(server.active_channels.values(), adj.connection_limit - _SPARE)
        super().__init__(server, sock, addr, adj, map)
        self._is_new = True
        self._grpc: _GrpcRefusal | None = None

    def received(self, data: bytes) -> bool:
        if self._is_new and data.startswith(_HTTP2_PREFACE):
            logging.getLogger(__name__).warning("upriver: refused a client: %s", GRPC_REMEDY)
            self._grpc = _GrpcRefusal()
        self._is_new = False
        if self._grpc is None:
            return super().received(data)
        self.write_soon(self._grpc.answer(data))
        self.close_when_flushed = self._grpc.is_broken
        return True


def _make_room(connections: Any, most: int) -> None:
    """If `most` are open, closes the one that has been idle longest. Its client can reconnect."""
    if len(connections) >= most:
        idle = (each for each in connections if not (each.requests or each.writable()))
        if oldest := min(idle, key=attrgetter("last_activity"), default=None):
            oldest.will_close = True


class _GrpcRefusal:
    """Speaks enough HTTP/2 to fail each call with a message that the client shows."""

    def __init__(self) -> None:
        from h2.config import H2Configuration
        from h2.connection import H2Connection

        self._http2 = H2Connection(H2Configuration(client_side=False))
        self._http2.initiate_connection()
        self.is_broken = False

    def answer(self, data: bytes) -> bytes:
        """The bytes to send for those that were received."""
        from h2.events import DataReceived, RequestReceived
        from h2.exceptions import ProtocolError

        headers = {
            ":status": "200",
            "content-type": "application/grpc",
            "grpc-status": _UNIMPLEMENTED,
            "grpc-message": GRPC_REMEDY,
        }
        try:
            for event in self._http2.receive_data(data):
                if isinstance(event, RequestReceived):
                    # Only gRPC reads the status from its own header. To others, 200 means stored.
                    kind = dict(event.headers).get(b"content-type", b"")
                    status = {} if kind.startswith(b"application/grpc") else {":status": "505"}
                    answer = list((headers | status).items())
                    self._http2.send_headers(event.stream_id, answer, end_stream=True)
                elif isinstance(event, DataReceived):
                    size = event.flow_controlled_length
                    self._http2.acknowledge_received_data(size, event.stream_id)
        except ProtocolError:
            self.is_broken = True
        return self._http2.data_to_send()
