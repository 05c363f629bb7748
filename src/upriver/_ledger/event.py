"""One event, its line in a chain file, and its hash.

The line and the hash are ChainWatch's, so that each tool verifies the other's chains.
"""

import json
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Struct

MAX_LINE = 256 << 20  # bytes
MAX_DEPTH = 200
_SAFE_DEPTH = 500  # a line with fewer brackets cannot exhaust the stack, and is not checked

_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode
_encode = msgspec.json.Encoder().encode


class Event(Struct, gc=False, forbid_unknown_fields=True):
    """A step to record. The append fills in the time, the parent and the hash."""

    event_id: str
    chain_id: str
    type: str
    name: str | None = None
    input: dict[str, Any] | None = None
    output: dict[str, Any] | None = None
    timestamp: str | None = None
    parent_event: str | None = None
    hash: str | None = None


_decode = msgspec.json.Decoder(Event).decode


def event_hash(event: Event, time: str, parent_hash: str | None) -> str:
    """The hash of `event` after one with `parent_hash`. `time` is its time's `isoformat()`."""
    data = {
        "chain_id": event.chain_id,
        "event_id": event.event_id,
        "input": event.input,
        "name": event.name,
        "output": event.output,
        "parent_event": event.parent_event,
        "timestamp": time,
        "type": event.type,
    }
    return sha256(_canonical({"data": data, "parent_hash": parent_hash}).encode()).hexdigest()


def instant(time: datetime) -> datetime:
    """`time` with a zone, so that it can be compared. One without a zone counts as UTC."""
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def to_json(value: Any) -> bytes:
    """Compact UTF-8. Half a surrogate pair, which UTF-8 cannot hold, becomes U+FFFD."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        text = json.dumps(value, ensure_ascii=False, default=msgspec.structs.asdict)
        mended = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return _encode(json.loads(mended))


def parse_line(line: bytes) -> tuple[Event, datetime]:
    """The stored event on `line`, and its time. Raises ValueError if it holds anything else."""
    try:
        event = _decode(line)
        # A line in our own encoding repeats no key. Only other lines need the slower check.
        if _encode(event) != line:
            json.loads(line, object_pairs_hook=unique_keys)
        if len(line) > 2 * _SAFE_DEPTH and _brackets(line) > _SAFE_DEPTH:
            check_depth([(event.input, event.output)])
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None
    if event.hash is None or event.timestamp is None:
        raise ValueError("it has no hash or no timestamp")
    return event, datetime.fromisoformat(event.timestamp)


def _brackets(line: bytes) -> int:
    """The number of opening brackets in `line`. `replace` is much faster here than `count`."""
    return len(line) - len(line.replace(b"{", b"").replace(b"[", b""))


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` that refuses a repeated key, as the hash covers only one value."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key '{key}' is there twice")
        found[key] = value
    return found


def is_torn(raw: bytes) -> bool:
    """Whether `raw`, a file's last line, is an event whose write was cut short."""
    if raw.endswith(b"\n") or not raw.startswith((b"{", b"\0")):
        return False
    try:
        json.JSONDecoder().raw_decode(raw.decode(errors="replace"))
    except (ValueError, RecursionError):
        return True
    return False


def bare(raw: bytes) -> bytes:
    """A line without its byte order mark, outer white space and line end. A seal covers this."""
    return raw.removeprefix(b"\xef\xbb\xbf").strip(b" \t\r\n")


def check_depth(level: list[Any]) -> None:
    """Raises RecursionError if any of these containers is nested deeper than `MAX_DEPTH`."""
    for _ in range(MAX_DEPTH):
        level = [
            item
            for parent in level
            for item in (parent.values() if type(parent) is dict else parent)
            if type(item) is dict or type(item) is list
        ]
        if not level:
            return
    raise RecursionError
