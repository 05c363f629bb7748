"""Finds the defects of a structured result. The keys are in the lexicon's `result_fields`."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

from upriver._analysis.effects.roles import ToolRole
from upriver._analysis.status.defects import Defect, Degraded
from upriver._analysis.status.texts import stand_in, text_defects
from upriver._lexicon import WordLists, load
from upriver._text.lenient_json import parse

_FIELDS = WordLists("result_fields")
_EMPTY = Degraded(Defect.EMPTY, "a list or object with no data in it")


def value_defects(value: Any, role: ToolRole, depth: int = 0) -> Iterator[Degraded]:
    """The defects of a parsed result. `depth` counts the wrappers that were already opened."""
    if isinstance(value, str):
        yield from text_defects(value, role)
        value = len(value) <= 300 and _as_fields(value)
        if not value:
            return
    if value and isinstance(value, dict) and depth < 4:
        yield from _object_defects(
            dict(zip(map(_normalise, value), value.values(), strict=True)), role, depth
        )
    elif _is_blank(value):
        yield _EMPTY
    elif isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        # A single row may be the record of something else that failed. It is the call's own
        # error only if it holds no data.
        keys = set(map(_normalise, value[0]))
        if keys & _FIELDS.errors and keys <= _FIELDS.envelope:
            yield from value_defects(value[0], role, depth + 1)


def _as_fields(text: str) -> dict[str, Any]:
    """The fields of a text made only of `key: value` lines or `key=value` words, else {}."""
    if ":" not in text and "=" not in text:
        return {}
    lines = text.strip().splitlines()
    parts = lines if len(lines) > 1 or "=" not in text else text.split()
    pairs = [re.fullmatch(r"([a-z_]\w*)(?:: |=)(.*)", part) for part in parts]
    return {pair[1]: parse(pair[2]) for pair in pairs if pair} if all(pairs) else {}


def _object_defects(fields: Mapping[str, Any], role: ToolRole, depth: int) -> Iterator[Degraded]:
    body = {key: item for key, item in fields.items() if key not in _FIELDS.envelope}
    filled = {key: item for key, item in body.items() if not _is_blank(item)}
    # Beside data, a status describes that data and not the call: `{"job": 7, "status": "failed"}`
    # is a healthy result.
    no_data = filled.keys() <= _FIELDS.statuses
    for key, item in fields.items():
        if key in _FIELDS.metadata and isinstance(item, dict):
            yield from filter(
                None, (_missing_data(_normalise(k), inner) for k, inner in item.items())
            )
        elif key in _FIELDS.warnings and item:
            warnings = item[:8] if isinstance(item, list) else [item]
            yield from filter(None, (stand_in(w) for w in warnings if isinstance(w, str)))
        elif key in _FIELDS.signals and item is not None:
            failure = _error_reason(
                key, item, about_call=no_data or role.writes, writes=role.writes
            )
            if degraded := (
                Degraded(Defect.ERROR, failure) if failure else _missing_data(key, item)
            ):
                yield degraded
    if not _FIELDS.totals.isdisjoint(fields) and (partial := _fewer_than_total(fields, body)):
        yield partial
    if _has_no_data(fields, body, filled):
        yield _EMPTY
    elif len(body) == 1 and body.keys() <= _FIELDS.payloads:
        (inner,) = body.values()
        yield from value_defects(parse(inner) if isinstance(inner, str) else inner, role, depth + 1)
    if no_data and "title" not in fields:
        for message in (fields.get(key) for key in load("result_fields")["messages"]):
            if message and isinstance(message, str):
                yield from text_defects(message, role)


def _error_reason(key: str, item: Any, *, about_call: bool, writes: bool) -> str:
    """How the field shows that the call failed, or "".

    `about_call` says that a status here describes the call, and not a record that it returned.
    """
    status = _as_status(item)
    if key in _FIELDS.errors and item and status not in _FIELDS.no_error:
        counted = isinstance(item, int | float | list) and item is not True
        if about_call or not counted:
            return f"its '{key}' field is set"
    if (key in _FIELDS.failure_flags and status == "true") or (
        key in _FIELDS.success_flags and status == "false"
    ):
        return f"its '{key}' field is {status}"
    if (
        key in _FIELDS.http_codes
        and (about_call or key != "code")
        and re.fullmatch(r"[45]\d\d", status)
    ):
        return f"HTTP status {status}"
    if key in _FIELDS.exit_codes and about_call and status.strip("0").isdecimal():
        return f"exit code {status}"
    failed = status in _FIELDS.failed_statuses and (
        about_call or (key, status) == ("status", "error")
    )
    if key in _FIELDS.statuses and (failed or (writes and status in _FIELDS.refused_statuses)):
        return f"its '{key}' field is '{status}'"
    return ""


def _missing_data(key: str, item: Any) -> Degraded | None:
    """The defect, if the field says that the result is empty, cut or partial."""
    status = _as_status(item)
    if key in _FIELDS.statuses and status in _defect_statuses():
        return Degraded(_defect_statuses()[status], f"its '{key}' field is '{status}'")
    if key == "found" and status == "false":
        return Degraded(Defect.EMPTY, "its 'found' field is false")
    if key in _FIELDS.truncated and status == "true":
        return Degraded(Defect.TRUNCATED, f"its '{key}' field is true")
    if key in _FIELDS.more and item and status not in ("false", "null"):
        return Degraded(Defect.PARTIAL, f"its '{key}' field says that there is more")
    return None


@cache
def _defect_statuses() -> dict[str, Defect]:
    table = _FIELDS.table("defect_statuses")
    return {status: Defect(name) for name, statuses in table.items() for status in statuses}


def _fewer_than_total(fields: Mapping[str, Any], body: Mapping[str, Any]) -> Degraded | None:
    rows = next(iter(body.values())) if len(body) == 1 else None
    if not (rows and isinstance(rows, list)):
        return None
    priced = isinstance(rows[0], dict) and "price" in rows[0]  # a cart's total is not a count
    for key, total in fields.items():
        counts = key in _FIELDS.totals and type(total) is int and not (key == "total" and priced)
        if counts and len(rows) < total:
            return Degraded(Defect.PARTIAL, f"{len(rows)} of {total} items", total=str(total))
    return None


def _has_no_data(
    fields: Mapping[str, Any], body: Mapping[str, Any], filled: Mapping[str, Any]
) -> bool:
    """Whether an object has no data. `body` is it without the envelope, `filled` without blanks."""
    if not _FIELDS.payloads.isdisjoint(filled) or (filled and len(filled) == len(body)):
        return False
    counts_none = any(fields[key] == 0 for key in fields.keys() & (_FIELDS.counts | _FIELDS.totals))
    if not filled:
        return bool(body) or counts_none or _is_blank(fields)
    # A few short strings beside an empty list of results only repeat the request.
    repeats_request = len(filled) <= 3 and all(
        isinstance(i, str) and len(i) < 80 for i in filled.values()
    )
    has_empty_list = any(
        item == [] and (key in _FIELDS.payloads or counts_none) for key, item in body.items()
    )
    return repeats_request and has_empty_list


def _is_blank(value: Any, depth: int = 0) -> bool:
    """Whether `value` is null, "", or lists and objects that hold nothing else."""
    if not value:
        return value is None or isinstance(value, str | list | dict)
    if type(value) not in (dict, list) or depth > 3:
        return False
    for item in value.values() if type(value) is dict else value:
        if not _is_blank(item, depth + 1):
            return False
    return True


def _as_status(item: Any) -> str:
    """A short value as the lexicon spells it, or "" if it cannot be a status."""
    return (
        _normalise(str(item))
        if isinstance(item, int) or (isinstance(item, str) and len(item) < 24)
        else ""
    )


@lru_cache(maxsize=4096)
def _normalise(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()
