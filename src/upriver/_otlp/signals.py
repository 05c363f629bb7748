"""The layout of an export request for traces or logs: resources, then scopes, then records."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from upriver._text.json_values import Json

SignalName = Literal["traces", "logs"]


class Signal(NamedTuple):
    """What a signal calls one record, and the JSON key of each level of its export request."""

    kind: str
    resources: str
    scopes: str
    records: str


SIGNALS = {
    "traces": Signal("span", "resourceSpans", "scopeSpans", "spans"),
    "logs": Signal("log", "resourceLogs", "scopeLogs", "logRecords"),
}
_OLDER_NAMES = {
    "resourceSpans": ("batches",),  # Tempo's
    "scopeSpans": ("instrumentationLibrarySpans",),
    "scopeLogs": ("instrumentationLibraryLogs",),
}
_DESCRIPTIONS = ("resource", "scope", "instrumentationLibrary", "schemaUrl")  # hold no records


def walk(request: Any, signal: Signal) -> Iterator[tuple[Json, Json, Json]]:
    """Each record of an OTLP JSON request, as (resource, scope, record).

    Raises ValueError if `request` has another structure, or records that this would miss.
    """
    if not isinstance(request, dict):
        raise ValueError("the request is not a JSON object")
    request = _respelt(request)
    for name, other in SIGNALS.items():
        if other != signal and request.get(other.resources):
            raise ValueError(f"it has '{other.resources}', which belong at /v1/{name}")
    for resource in _children(request, signal.resources):
        for scope in _children(resource, signal.scopes):
            for record in _children(scope, signal.records):
                library = scope.get("scope") or scope.get("instrumentationLibrary")
                yield resource.get("resource") or {}, library or {}, record


def request_of(resource: Any, scope: Any, record: Any, signal: Signal) -> Json:
    """The OTLP JSON request that holds this one record."""
    scopes = [{"scope": scope, signal.records: [record]}]
    return {signal.resources: [{"resource": resource, signal.scopes: scopes}]}


def camel_case(value: Any) -> Any:
    """`value` with camelCase keys. Protobuf's JSON printer can be set to write snake_case."""
    if type(value) is list:
        return [camel_case(item) for item in value]
    if type(value) is not dict:
        return value
    renamed = {}
    for key, item in value.items():
        head, *rest = key.split("_")
        plain_map = key == "attributes" and type(item) is dict
        renamed[head + "".join(map(str.title, rest))] = item if plain_map else camel_case(item)
    return renamed


def _children(parent: Json, key: str) -> list[Json]:
    """The objects listed under `key` or an older name for it, with their keys in camelCase.

    OTLP ignores unknown keys. But if `parent` has one and no children, its records may be there.
    """
    found: list[Json] = []
    for name in (key, *_OLDER_NAMES.get(key, ())):
        children = parent.get(name)
        if children is None:
            continue
        if not isinstance(children, list) or not all(isinstance(each, dict) for each in children):
            raise ValueError(f"'{name}' is not a list of objects")
        found += map(_respelt, children)
    unknown = (name for name, value in parent.items() if value and name not in _DESCRIPTIONS)
    if not found and (name := next(unknown, None)) is not None:
        raise ValueError(f"it has '{name[:60]}' where '{key}' should be")
    return found


def _respelt(holder: Json) -> Json:
    respelt: Json = camel_case(holder) if any("_" in key for key in holder) else holder
    return respelt
