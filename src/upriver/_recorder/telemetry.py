"""Stores an OTLP export request: a chain for each trace, an event for each span or log record."""

import hmac
import re
from base64 import b64decode
from collections import Counter
from typing import Any

import msgspec

from upriver._errors import InputError
from upriver._ledger.event import Event
from upriver._ledger.otlp import SIGNALS, split_request
from upriver._recorder.redactor import mask_key
from upriver._recorder.store import Store

UNTRACED = "untraced"  # the chain of the log records that belong to no trace

_sorted_json = msgspec.json.Encoder(order="sorted").encode


def store_request(store: Store, request: Any, signal_name: str) -> int:
    """Stores the records that are not stored yet. Returns how many were rejected for their ids."""
    signal = SIGNALS[signal_name]
    try:
        contents = list(split_request(request, signal))
    except ValueError as error:
        raise InputError(str(error)) from None
    key = mask_key(store.folder) if contents else b""
    events, seen = [], Counter[str]()
    for content in contents:
        record = content[signal.kind]
        trace = _hex_id(record.get("traceId"), 16)
        if signal.kind == "span" and not (trace and _hex_id(record.get("spanId"), 8)):
            continue
        # The id comes from the content, so that a resent record is known. It is keyed, or it
        # would let a reader test guesses at a masked secret.
        digest = hmac.digest(key, _sorted_json(content), "sha256")[:12].hex()
        event_id = f"{signal.kind}-{digest}"
        seen[event_id] += 1
        if signal.kind == "log" and seen[event_id] > 1:  # the same thing may be logged twice
            event_id += f"-{seen[event_id]}"
        name = record.get("name") or record.get("eventName")
        name = name if isinstance(name, str) else None
        events.append(Event(event_id, trace or UNTRACED, signal.kind, name, content))
    store.append(events, resend=True)
    return len(contents) - len(events)


def _hex_id(value: object, size: int) -> str:
    """An id of `size` bytes in lower-case hex; empty if it is invalid. Some send base64."""
    if not isinstance(value, str):
        return ""
    try:
        raw = bytes.fromhex(value) if re.fullmatch("[0-9A-Fa-f]+", value) else b64decode(value)
    except ValueError:
        return ""
    return raw.hex() if len(raw) == size and any(raw) else ""
