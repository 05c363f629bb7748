"""Converts between Python values and the AnyValue and KeyValue of OTLP JSON."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

from upriver._text.json_values import Json, as_dict, as_list, as_text, objects


def any_value(wrapped: Any) -> Any:
    """OTLP's AnyValue as a plain value."""
    if type(wrapped) is not dict:
        return wrapped
    if "stringValue" in wrapped:
        return wrapped["stringValue"]
    for kind, value in wrapped.items():
        if kind in ("intValue", "boolValue", "doubleValue", "bytesValue"):
            return value
        if kind == "arrayValue":
            return array_values(value)
        if kind == "kvlistValue":
            return key_values(as_dict(value).get("values"))
    return wrapped or None


def array_values(array: Any) -> list[Any]:
    """An ArrayValue as a list of plain values."""
    return list(map(any_value, as_list(as_dict(array).get("values"))))


def key_values(pairs: Any) -> Json:
    """A list of KeyValues as a dict of plain values."""
    return {as_text(pair.get("key")): any_value(pair.get("value")) for pair in objects(pairs)}


def encode_key_values(attributes: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    """`attributes` as a list of KeyValues."""
    return [
        {"key": key, "value": _encode_any_value(value)} for key, value in (attributes or {}).items()
    ]


def _encode_any_value(value: object) -> dict[str, Any]:
    match value:
        case str():
            return {"stringValue": str.__str__(value)}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(int(value))}
        case float():
            return {"doubleValue": float(value)}
        case bytes():
            return {"bytesValue": b64encode(value).decode()}
        case Mapping():
            return {"kvlistValue": {"values": encode_key_values(value)}}
        case Sequence():
            return {"arrayValue": {"values": [_encode_any_value(item) for item in value]}}
    return {}
