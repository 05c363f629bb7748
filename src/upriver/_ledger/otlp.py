"""Stores an OTLP span or log record in an event, with its resource and scope, and gets it back."""

from collections.abc import Iterator
from typing import Any

from upriver._ledger.envelope import wrap
from upriver._ledger.event import Event
from upriver._otlp.signals import SIGNALS, Signal, request_of, walk

KINDS = {signal.kind: signal for signal in SIGNALS.values()}


def split_request(request: Any, signal: Signal) -> Iterator[dict[str, Any]]:
    """The `input` of an event for each record in `request`. Raises ValueError if malformed."""
    for resource, scope, record in walk(request, signal):
        yield wrap(signal.kind, {signal.kind: record, "resource": resource, "scope": scope})


def to_request(event: Event, signal: Signal) -> dict[str, Any]:
    """The export request that holds just the record in `event`."""
    stored = event.input or {}
    return request_of(stored.get("resource"), stored.get("scope"), stored.get(signal.kind), signal)
