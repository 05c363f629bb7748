"""OTLP JSON, traces and logs, as the SDKs, the Collector and Tempo write it.

Strings stay undecoded until a dialect asks for them: most of a trace's bytes are
histories that were seen before.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Raw, Struct

from upriver._errors import InputError
from upriver._formats.span import (
    Event,
    Span,
    any_value,
    array_values,
    decoded,
    identifier,
    key_values,
    status_of,
)
from upriver._messages.usage import total
from upriver._model import Status
from upriver._text.json_values import Json, as_count, as_dict, nanoseconds

if TYPE_CHECKING:
    from upriver._formats.io.documents import Document

_NO_STRING = Raw()


class _Value(Struct, rename="camel", gc=False):
    string_value: Raw = _NO_STRING
    int_value: Any = None
    double_value: Any = None
    bool_value: Any = None
    bytes_value: Any = None
    array_value: Any = None
    kvlist_value: Any = None


class _Attribute(Struct, gc=False):
    key: str = ""
    value: _Value | str | int | float | bool | list[Any] | None = None


class _Event(Struct, rename="camel", gc=False):
    name: str | None = None
    attributes: list[_Attribute] | dict[str, Any] | None = None
    dropped_attributes_count: Any = 0


class _Status(Struct, gc=False):
    code: int | str | None = None
    message: str | None = None


class _Span(Struct, rename="camel", gc=False):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str | None = None
    name: str | None = None
    start_time_unix_nano: str | int | float | None = None
    end_time_unix_nano: str | int | float | None = None
    attributes: list[_Attribute] | dict[str, Any] | None = None
    events: list[_Event] | None = None
    status: _Status | None = None
    dropped_attributes_count: Any = 0
    dropped_events_count: Any = 0


class _Library(Struct, gc=False):
    name: str | None = None


class _Scope(Struct, rename="camel", gc=False):
    scope: _Library | None = None
    spans: list[_Span] | None = None
    log_records: list[dict[str, Any]] | None = None


class _Resource(Struct, rename="camel", gc=False):
    scope_spans: list[_Scope] = []
    instrumentation_library_spans: list[_Scope] = []
    scope_logs: list[_Scope] = []


class Request(Struct, rename="camel", gc=False):
    resource_spans: list[_Resource] = []
    batches: list[_Resource] = []
    resource_logs: list[_Resource] = []


_decode = msgspec.json.Decoder(Request).decode


def quickly(data: bytes) -> Request | None:
    """The request, if `data` plainly is one. Odd ones get to `read` as plain values."""
    if data[:48].lstrip(b"{ \t\r\n").startswith((b'"resourceSpans"', b'"batches"')):
        try:
            return _decode(data)
        except msgspec.ValidationError:
            pass
    return None


def read(document: "Document") -> Iterator[Span]:
    request = document.value if type(document.value) is Request else _converted(document.value)
    for resource in request.resource_spans + request.batches + request.resource_logs:
        scopes = resource.scope_spans + resource.instrumentation_library_spans + resource.scope_logs
        for scope in scopes:
            library = (scope.scope and scope.scope.name) or ""
            for span in scope.spans or ():
                yield _span(span, library)
            if scope.log_records:
                from upriver._formats.containers.logs import spans_of

                for record in scope.log_records:
                    yield from spans_of(record, any_value(record.get("body")))


def _converted(value: dict[str, Any]) -> Request:
    if any("_" in key for key in value):
        value = _camel_case(value)
    try:
        return _decode(msgspec.json.encode(value))
    except msgspec.ValidationError as error:
        raise InputError(f"not valid OTLP: {error}") from None


def _camel_case(value: Any) -> Any:
    """Protobuf's JSON printer can keep the field names of the .proto files."""
    if type(value) is list:
        return [_camel_case(item) for item in value]
    if type(value) is not dict:
        return value
    renamed = {}
    for key, item in value.items():
        head, *rest = key.split("_")
        plain_map = key == "attributes" and type(item) is dict
        renamed[head + "".join(map(str.title, rest))] = item if plain_map else _camel_case(item)
    return renamed


def _span(span: _Span, library: str) -> Span:
    status, start, end = span.status, span.start_time_unix_nano, span.end_time_unix_nano
    dropped = span.dropped_attributes_count, span.dropped_events_count
    found = Span(
        _shared_id(span.trace_id, 16),
        identifier(span.span_id, 8),
        _shared_id(span.parent_span_id, 8),
        span.name or "",
        as_count(start) or nanoseconds(start),
        as_count(end) or nanoseconds(end),
        _attributes(span.attributes),
        [],
        status_of(status.code) if status and status.code else Status.UNSET,
        (status and status.message) or "",
        (total(*dropped) or 0) if any(dropped) else 0,
        library,
    )
    for event in span.events or ():
        fields = {key: decoded(value) for key, value in _attributes(event.attributes).items()}
        found.events.append(Event(event.name or "", fields))
        found.dropped += as_count(event.dropped_attributes_count) or 0
    return found


_shared_id = lru_cache(maxsize=256)(identifier)


def _attributes(pairs: list[_Attribute] | Json | None) -> Json:
    if not isinstance(pairs, list):
        return pairs or {}
    found = {}
    for pair in pairs:
        value = pair.value
        if type(value) is _Value:
            found[pair.key] = value.string_value or value.int_value or _rarer(value)
        else:
            found[pair.key] = value  # not OTLP, but files written by hand have it
    return found


def _rarer(value: _Value) -> Any:
    if value.array_value is not None:
        return array_values(value.array_value)
    if value.kvlist_value is not None:
        return key_values(as_dict(value.kvlist_value).get("values"))
    scalars = (value.int_value, value.double_value, value.bool_value, value.bytes_value)
    return next((scalar for scalar in scalars if scalar is not None), None)
