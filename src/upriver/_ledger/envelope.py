"""The envelope: Upriver's own facts about an event, stored under one key of its `input`."""

from typing import Any

from upriver._ledger.event import Event
from upriver._ledger.seals.checkpoint import newer_format

KEY = "upriver"
VERSION = 1


def wrap(kind: str, content: dict[str, Any] | None = None, /, **facts: Any) -> dict[str, Any]:
    """An event's `input`: `content`, with an envelope that says what `kind` of event it is."""
    return {**(content or {}), KEY: {"v": VERSION, "kind": kind, **facts}}


def unwrap(event: Event) -> dict[str, Any]:
    """The envelope of `event`; empty if it was written by hand."""
    envelope = (event.input or {}).get(KEY)
    if not isinstance(envelope, dict) or type(envelope.get("v")) is not int:
        return {}
    if envelope["v"] > VERSION:
        raise newer_format("event", envelope["v"])
    return envelope
