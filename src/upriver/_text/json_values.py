"""Accessors for parsed JSON of unknown shape. A value of the wrong type counts as missing."""

from datetime import UTC, datetime, timedelta
from typing import Any

Json = dict[str, Any]

_YEAR_2100 = 4_102_444_800  # seconds; a larger timestamp is in a finer unit
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def as_text(value: object) -> str:
    return value if type(value) is str else ""


def as_id(value: object) -> str:
    """An id, which may be written as a string or an integer; else empty."""
    return value if type(value) is str else str(value) if type(value) is int else ""


def as_dict(value: object) -> Json:
    return value if type(value) is dict else {}


def as_list(value: object) -> list[Any]:
    return value if type(value) is list else []


def as_count(value: object) -> int | None:
    """A whole number of 0 or more, which may be written as a float or a string; else None."""
    if type(value) is str:
        return int(value) if value.isdecimal() and len(value) < 25 else None
    if type(value) is int or type(value) is float:
        return int(value) if 0 <= value < 1e24 else None
    return None


def first(record: Json, *keys: str) -> Any:
    """The value of the first of `keys` that is there and not null."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def objects(value: object) -> list[Json]:
    """The objects in the list `value`."""
    return [item for item in as_list(value) if type(item) is dict]


def nanoseconds(value: Any) -> int | None:
    """Nanoseconds since the epoch, from ISO 8601, `[seconds, nanoseconds]` or a number.

    A number's unit (s, ms, us or ns) is inferred from its size.
    """
    if type(value) is list and len(value) == 2:
        return (as_count(value[0]) or 0) * 10**9 + (as_count(value[1]) or 0)
    if type(value) is str and not value.isdecimal():
        return _iso_time(value)
    whole = as_count(value)
    if not whole:
        return None
    scale = next((10**n for n in (9, 6, 3) if whole * 10**n < _YEAR_2100 * 10**9), 1)
    return int(value * scale) if type(value) is float else whole * scale


def _iso_time(text: str) -> int | None:
    try:
        return since_epoch(datetime.fromisoformat(text))
    except ValueError:
        return None


def since_epoch(moment: datetime) -> int:
    """`moment` in nanoseconds since the epoch. Without a zone, it is in UTC."""
    elapsed = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return elapsed // _MICROSECOND * 1000
