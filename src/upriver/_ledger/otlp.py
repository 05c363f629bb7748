"""OTLP spans and log records as events, and back again. Each is stored whole, as OTLP JSON."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from upriver._ledger.envelope import wrap
from upriver._ledger.event import Event


class Signal(NamedTuple):
    """The three levels of an export request, and the kind of event that holds one record."""

    kind: str
    resources: str
    scopes: str
    records: str


SIGNALS = {
    "traces": Signal("span", "resourceSpans", "scopeSpans", "spans"),
    "logs": Signal("log", "resourceLogs", "scopeLogs", "logRecords"),
}
KINDS = {signal.kind: signal for signal in SIGNALS.values()}


def split_request(request: Any, signal: Signal) -> Iterator[dict[str, Any]]:
    """For each record, the `input` of its event. Raises ValueError on another structure."""
    for resource in _children(request, signal.resources):
        for scope in _children(resource, signal.scopes):
            context = {
                "resource": resource.get("resource") or {},
                "scope": scope.get("scope") or {},
            }
            for record in _children(scope, signal.records):
                yield wrap(signal.kind, {signal.kind: record, **context})


def to_request(event: Event, signal: Signal) -> dict[str, Any]:
    """The export request that holds just the record in `event`."""
    stored = event.input or {}
    scope = {"scope": stored.get("scope"), signal.records: [stored.get(signal.kind)]}
    return {signal.resources: [{"resource": stored.get("resource"), signal.scopes: [scope]}]}


def _children(parent: Any, key: str) -> list[dict[str, Any]]:
    if not isinstance(parent, dict):
        raise ValueError("the request is not a JSON object")
    children = parent.get(key)
    if children is None:
        return []
    if not isinstance(children, list) or not all(isinstance(each, dict) for each in children):
        raise ValueError(f"'{key}' is not a list of objects")
    return children
