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


def walk(request: Any, signal: Signal) -> Iterator[tuple[Json, Json, Json]]:
    """Each record of an OTLP JSON request, as (resource, scope, record).

    Raises ValueError if `request` has another structure.
    """
    for resource in _children(request, signal.resources):
        for scope in _children(resource, signal.scopes):
            for record in _children(scope, signal.records):
                yield resource.get("resource") or {}, scope.get("scope") or {}, record


def request_of(resource: Any, scope: Any, record: Any, signal: Signal) -> Json:
    """The OTLP JSON request that holds this one record."""
    scopes = [{"scope": scope, signal.records: [record]}]
    return {signal.resources: [{"resource": resource, signal.scopes: scopes}]}


def _children(parent: Any, key: str) -> list[dict[str, Any]]:
    if not isinstance(parent, dict):
        raise ValueError("the request is not a JSON object")
    children = parent.get(key)
    if children is None:
        return []
    if not isinstance(children, list) or not all(isinstance(each, dict) for each in children):
        raise ValueError(f"'{key}' is not a list of objects")
    return children
