"""Converts OTLP protobuf to OTLP JSON."""

import base64
from collections.abc import Iterator
from typing import Any

from upriver._errors import InputError
from upriver._otlp.signals import SIGNALS, SignalName, walk
from upriver._text.json_values import Json

_IDS = ("traceId", "spanId", "parentSpanId")


def to_json(data: bytes, signal: SignalName) -> Json:
    """An export request as OTLP JSON: ids in hex, enums as numbers. Raises InputError."""
    from google.protobuf.json_format import Error, MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    # These have the same fields as the export requests, and need no gRPC.
    message = TracesData() if signal == "traces" else LogsData()
    try:
        message.ParseFromString(data)
        request = MessageToDict(message, use_integers_for_enums=True)
    except (DecodeError, Error, ValueError):
        raise InputError(f"not valid OTLP protobuf for {signal}: damaged, or cut off") from None
    if not any(_records(request, signal)):
        size = message.ByteSize()
        message.DiscardUnknownFields()
        if message.ByteSize() < size:
            cause = f"the protobuf has no {signal}, only fields that OTLP 1 does not know"
            raise InputError(cause, remedy="upgrade the exporter")
    for record in _records(request, signal):
        for holder in (record, *record.get("links", ())):
            for key in _IDS:
                if key in holder:
                    holder[key] = base64.b64decode(holder[key]).hex()
    return request


def requests(data: bytes) -> Iterator[Json]:
    """The requests in a file, as OTLP JSON: one, or the Collector's length-prefixed stream."""
    if not data.startswith(b"\0"):
        yield _traces_or_logs(data)
        return
    position = 0
    while position < len(data):
        start = position + 4
        position = start + int.from_bytes(data[position:start])
        if position > len(data) or position == start:
            raise InputError("not valid OTLP protobuf: damaged, or cut off")
        yield _traces_or_logs(data[start:position])


def _traces_or_logs(data: bytes) -> Json:
    """`data` as a request of either signal. Protobuf does not say which, so both are tried.

    Logs may parse as traces by accident, but then no record has a span id.
    """
    try:
        request = to_json(data, "traces")
    except InputError as error:
        request, failure = {}, error
    else:
        failure = InputError("not valid OTLP protobuf: it holds no spans")
    if any("spanId" in span for span in _records(request, "traces")):
        return request
    try:
        request = to_json(data, "logs")
    except InputError:
        raise failure from None
    if not any(_records(request, "logs")):
        raise failure
    return request


def _records(request: Json, signal: SignalName) -> Iterator[Any]:
    return (record for _, _, record in walk(request, SIGNALS[signal]))
