"""An OTLP JSON export request as typed structs, which is the fast way to read one.

String attributes stay undecoded (`Raw`) until they are needed. Most bytes of a trace are histories
that earlier spans had already.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from upriver._errors import InputError
from upriver._otlp.signals import camel_case
from upriver._otlp.values import array_values, key_values
from upriver._text.json_values import Json, as_dict

_NO_STRING = Raw()


class _AnyValue(Struct, rename="camel", gc=False):
    string_value: Raw = _NO_STRING
    int_value: Any = None
    double_value: Any = None
    bool_value: Any = None
    bytes_value: Any = None
    array_value: Any = None
    kvlist_value: Any = None


class _KeyValue(Struct, gc=False):
    key: str = ""
    value: _AnyValue | str | int | float | bool | list[Any] | None = None


class _OtlpEvent(Struct, rename="camel", gc=False):
    name: str | None = None
    attributes: list[_KeyValue] | dict[str, Any] | None = None
    dropped_attributes_count: Any = 0


class _OtlpStatus(Struct, gc=False):
    code: int | str | None = None
    message: str | None = None


class OtlpSpan(Struct, rename="camel", gc=False):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str | None = None
    name: str | None = None
    start_time_unix_nano: str | int | float | None = None
    end_time_unix_nano: str | int | float | None = None
    attributes: list[_KeyValue] | dict[str, Any] | None = None
    events: list[_OtlpEvent] | None = None
    status: _OtlpStatus | None = None
    dropped_attributes_count: Any = 0
    dropped_events_count: Any = 0


class _InstrumentationScope(Struct, gc=False):
    name: str | None = None


class _ScopeRecords(Struct, rename="camel", gc=False):
    scope: _InstrumentationScope | None = None
    spans: list[OtlpSpan] | None = None
    log_records: list[dict[str, Any]] | None = None


class _Resource(Struct, gc=False):
    attributes: list[_KeyValue] | dict[str, Any] | None = None


class _ResourceRecords(Struct, rename="camel", gc=False):
    resource: _Resource | None = None
    scope_spans: list[_ScopeRecords] = []
    instrumentation_library_spans: list[_ScopeRecords] = []
    scope_logs: list[_ScopeRecords] = []


class ExportRequest(Struct, rename="camel", gc=False, forbid_unknown_fields=True):
    """A reply with other fields is first read as plain JSON, since they may mark it as a page."""

    resource_spans: list[_ResourceRecords] = []
    batches: list[_ResourceRecords] = []
    resource_logs: list[_ResourceRecords] = []

    def scopes(self) -> Iterator[tuple[Json, _ScopeRecords]]:
        """Each scope with its spans or log records, after the attributes of its resource."""
        for each in self.resource_spans + self.batches + self.resource_logs:
            attributes = lazy_attributes(each.resource.attributes if each.resource else None)
            for scope in each.scope_spans + each.instrumentation_library_spans + each.scope_logs:
                yield attributes, scope


_decode = msgspec.json.Decoder(ExportRequest).decode


def decode_request(data: bytes) -> ExportRequest | None:
    """`data` as a request, or None if it is not one in the usual spelling."""
    if data[:48].lstrip(b"{ \t\r\n").startswith((b'"resourceSpans"', b'"batches"')):
        try:
            return _decode(data)
        except msgspec.ValidationError:
            pass
    return None


def convert_request(value: dict[str, Any]) -> ExportRequest:
    """Parsed JSON as a request, with keys in camelCase or snake_case. Raises InputError."""
    if any("_" in key for key in value):
        value = camel_case(value)
    known = {key: value[key] for key in ExportRequest.__struct_encode_fields__ if key in value}
    try:
        return _decode(msgspec.json.encode(known))
    except msgspec.ValidationError as error:
        raise InputError(f"not valid OTLP: {error}") from None


def lazy_attributes(pairs: list[_KeyValue] | Json | None) -> Json:
    """The attributes of a span or an event as a dict. Its strings are still `Raw`."""
    if not isinstance(pairs, list):
        return pairs or {}
    found = {}
    for pair in pairs:
        value = pair.value
        if type(value) is _AnyValue:
            found[pair.key] = value.string_value or value.int_value or _other_value(value)
        else:
            found[pair.key] = value  # not OTLP, but files written by hand have it
    return found


def _other_value(value: _AnyValue) -> Any:
    if value.array_value is not None:
        return array_values(value.array_value)
    if value.kvlist_value is not None:
        return key_values(as_dict(value.kvlist_value).get("values"))
    scalars = (value.int_value, value.double_value, value.bool_value, value.bytes_value)
    return next((scalar for scalar in scalars if scalar is not None), None)
