"""The OTLP/HTTP receiver, as a WSGI application. It answers 200 only once the data is durable."""

import gzip
import hmac
import json
import zlib
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec

from upriver._errors import InputError, needs_extra
from upriver._ledger.disk import WriteError
from upriver._ledger.event import Event
from upriver._otlp.protobuf import to_json
from upriver._otlp.signals import SignalName
from upriver._recorder.store import Store
from upriver._recorder.telemetry import Rejection, store_request
from upriver._secrets.masker import mask

with needs_extra("serve", "the receiver"):
    from werkzeug import Request, Response, exceptions

    from upriver._recorder.connections import GRPC_REMEDY

MAX_BODY = 64 << 20  # bytes, unpacked
EVENTS_PATH = "/v1/events"  # for the SDK

_JSON = "application/json"
_PROTOBUF = "application/x-protobuf"
_SIGNALS: dict[str, SignalName] = {"/v1/traces": "traces", "/v1/logs": "logs"}


class Receiver:
    def __init__(self, store: Store, token: str | None, log: Callable[[str], None]) -> None:
        self._store = store
        self._token = token
        self._log = log

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ)
        try:
            response = self._handle(request)
        except exceptions.HTTPException as error:
            response = self._failure(request, error.code or 400, error.description or "")
        except InputError as error:
            response = self._failure(request, 400, error.detail)
        except (WriteError, OSError) as error:
            # Not 500: clients retry only on 429, 502, 503 and 504.
            self._log(f"upriver: {error}")
            response = self._failure(request, 503, "the write failed; send it again later")
        return response(environ, start_response)

    def _handle(self, request: Request) -> Response:
        self._authorize(request)
        if request.mimetype.startswith("application/grpc"):  # through a proxy
            raise exceptions.UnsupportedMediaType(GRPC_REMEDY)
        if request.path not in (*_SIGNALS, EVENTS_PATH):
            raise exceptions.NotFound(f"send to {' or '.join(_SIGNALS)}")
        if request.method != "POST":
            raise exceptions.MethodNotAllowed(description="send a POST request")
        if request.mimetype not in (_JSON, _PROTOBUF):
            raise exceptions.UnsupportedMediaType(f"send {_PROTOBUF} or {_JSON}")
        body = _body(request)
        if request.path == EVENTS_PATH:
            self._store.append(_events(body), resend="resend" in request.args)
            return Response("{}", mimetype=_JSON)
        signal = _SIGNALS[request.path]
        rejection = store_request(self._store, _export_request(body, request, signal), signal)
        if rejection:
            self._log(f"upriver: rejected {rejection.records} of a batch: {rejection.reason}")
        return _success(request, signal, rejection)

    def _authorize(self, request: Request) -> None:
        if self._token is None:
            # Any web page can make a browser post to loopback. Browsers send `Origin` when they do.
            if "Origin" in request.headers:
                raise exceptions.Forbidden("a request from a web page needs a bearer token")
            return
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode(), self._token.encode())
        if scheme.lower() != "bearer" or not matches:
            raise exceptions.Unauthorized("the bearer token is missing or wrong")

    def _failure(self, request: Request, code: int, message: str) -> Response:
        """Logs an error and returns its response: a `google.rpc.Status` with only a `message`."""
        self._log(f"upriver: {code} for {request.path[:100]}: {message}")
        message = _sendable(message)
        headers = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}}.get(code)
        if request.mimetype != _PROTOBUF:
            return Response(json.dumps({"message": message}), code, headers, _JSON)
        # A span's Status has `message` in the same field as google.rpc's, which saves a dependency.
        from opentelemetry.proto.trace.v1.trace_pb2 import Status

        return Response(Status(message=message).SerializeToString(), code, headers, _PROTOBUF)


def _body(request: Request) -> bytes:
    """The request's body, unpacked. Reads at most one byte more than `MAX_BODY`."""
    encoding = (request.content_encoding or "identity").lower()
    try:
        if encoding == "identity":
            body = request.stream.read(MAX_BODY + 1)
        elif encoding == "gzip":
            body = gzip.GzipFile(fileobj=request.stream).read(MAX_BODY + 1)
        elif encoding in ("deflate", "zlib"):  # HTTP's name for the format, and the Collector's
            body = _inflated(request.stream.read())
        else:
            raise exceptions.UnsupportedMediaType("compress with gzip or deflate, or not at all")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the body is not {encoding}: {error}") from None
    if len(body) > MAX_BODY:
        raise exceptions.RequestEntityTooLarge(f"the body is over {MAX_BODY >> 20} MiB, unpacked")
    return body


def _inflated(data: bytes) -> bytes:
    inflater = zlib.decompressobj()
    body = inflater.decompress(data, MAX_BODY + 1)
    if len(body) <= MAX_BODY and (inflater.unused_data or not inflater.eof):
        raise EOFError("it is cut off, or has data after its end")
    return body


def _export_request(body: bytes, request: Request, signal: SignalName) -> Any:
    if request.mimetype == _PROTOBUF:
        return to_json(body, signal) if body else {}
    try:
        return json.loads(body or b"{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not JSON: {error}") from None


def _events(body: bytes) -> list[Event]:
    try:
        events = msgspec.json.decode(body, type=list[Event])
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"the body is not a JSON list of events: {error}") from None
    # The receiver sets the time, or a sender could backdate its events.
    return [msgspec.structs.replace(event, timestamp=None, parent_event=None) for event in events]


def _success(request: Request, signal: str, rejection: Rejection | None) -> Response:
    answer = {}
    if rejection:
        count = "rejectedSpans" if signal == "traces" else "rejectedLogRecords"
        partial = {count: str(rejection.records), "errorMessage": _sendable(rejection.reason)}
        answer = {"partialSuccess": partial}
    if request.mimetype == _JSON:
        return Response(json.dumps(answer), mimetype=_JSON)
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    empty = ExportTraceServiceResponse() if signal == "traces" else ExportLogsServiceResponse()
    return Response(ParseDict(answer, empty).SerializeToString(), mimetype=_PROTOBUF)


def _sendable(message: str) -> str:
    """`message` with secrets masked and lone surrogates escaped."""
    return mask(message).encode(errors="backslashreplace").decode()
