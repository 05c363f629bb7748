"""Stores an OTLP export request: a chain for each trace, an event for each span or log record."""

import hmac
from collections import Counter
from typing import Any, NamedTuple

from upriver._errors import InputError
from upriver._ledger.event import Event, to_json
from upriver._ledger.otlp import split_request
from upriver._otlp.ids import valid_id
from upriver._otlp.signals import SIGNALS
from upriver._recorder.secret_memory import mask_key
from upriver._recorder.store import Store

UNTRACED = "untraced"  # the chain of the log records that belong to no trace


class Rejection(NamedTuple):
    """How many records of a request were not stored, and why."""

    records: int
    reason: str


def store_request(store: Store, request: Any, signal_name: str) -> Rejection | None:
    """Stores the new records. If one chain refuses its records, the others still get theirs."""
    signal = SIGNALS[signal_name]
    try:
        contents = list(split_request(request, signal))
        chains = _by_chain(contents, signal.kind, mask_key(store.folder)) if contents else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not an export request: {error}") from None
    rejected = len(contents) - sum(map(len, chains.values()))
    reason = "a span needs a valid trace id and span id"
    for events in chains.values():
        try:
            store.append(events, resend=True)
        except InputError as error:
            rejected += len(events)
            reason = f"chain '{events[0].chain_id}': {error.detail}"
    return Rejection(rejected, reason) if rejected else None


def _by_chain(contents: list[dict[str, Any]], kind: str, key: bytes) -> dict[str, list[Event]]:
    """An event for each of `contents`, grouped by chain. Spans with invalid ids are left out."""
    chains: dict[str, list[Event]] = {}
    seen = Counter[str]()
    for content in contents:
        record = content[kind]
        trace = valid_id(record.get("traceId"), 16)
        if kind == "span" and not (trace and valid_id(record.get("spanId"), 8)):
            continue
        # The id is a hash of the content, so that a resent record is recognised. It is keyed,
        # because a plain hash would let a reader test guesses at a masked secret.
        event_id = f"{kind}-{hmac.digest(key, to_json(content), 'sha256')[:12].hex()}"
        seen[event_id] += 1
        if kind == "log" and seen[event_id] > 1:  # the same thing may be logged twice
            event_id += f"-{seen[event_id]}"
        name = record.get("name") or record.get("eventName")
        name = name if isinstance(name, str) else None
        event = Event(event_id, trace or UNTRACED, kind, name, content)
        chains.setdefault(event.chain_id, []).append(event)
    return chains
