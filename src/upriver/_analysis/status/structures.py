"""Signs of a degraded result in an object or a list."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from upriver._analysis.effects.roles import ToolRole
from upriver._analysis.status.defects import Defect, Degraded
from upriver._analysis.status.texts import text_faults
from upriver._text.lenient_json import parse


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Keys and states are compared in lower case, without their separators.
_ERRORS = _set(
    "error errors err exception fault failure errormessage errormsg errmsg errorcode errcode errno"
    " errortype errordescription errordetail errordetails traceback"
)
_FAILED_FLAGS = _set("iserror failed haserror timedout timeout")
_SUCCESS_FLAGS = _set("ok success succeeded successful issuccess")
_STATUSES = _set("status state result outcome type code level statustext")
_HTTP_CODES = _set("status statuscode httpstatus httpcode httpstatuscode code")
_EXIT_CODES = _set("exitcode returncode exitstatus rc")
_COUNTS = _set("count resultcount rowcount returned numresults")
_TOTALS = _set(
    "total totalcount totalresults totalsize totalitems totalhits numfound expected expectedcount"
)
_MORE = _set(
    "hasmore hasnext hasnextpage moreavailable nextpagetoken nextcursor nexttoken nextpage nextlink"
    " odatanextlink continuationtoken partial ispartial incomplete incompleteresults"
)
_CUT = _set("truncated istruncated wastruncated outputtruncated")
_BODIES = _set(
    "results result data items rows records hits matches value documents entries content output"
    " response body text stdout"
)
_TALK = ("message", "msg", "detail", "details", "reason", "note", "warning", "info")
_META = _set("meta metadata pagination paging pageinfo responsemetadata")
# These say how a call went or what was asked, and hold none of what was wanted.
_ENVELOPE = _set(
    "query q page limit offset took tookms elapsed object requestid pagesize perpage columns title"
    " description warnings found kind timestamp durationms elapsedms latencyms jsonrpc stderr"
    " retryafter retryable"
).union(_ERRORS, _FAILED_FLAGS, _SUCCESS_FLAGS, _HTTP_CODES, _EXIT_CODES, _COUNTS, _TOTALS)
_ENVELOPE = _ENVELOPE.union(_MORE, _CUT, _TALK, _META)
_SIGNALS = _STATUSES.union(_ERRORS, _FAILED_FLAGS, _SUCCESS_FLAGS, _HTTP_CODES, _EXIT_CODES)
_SIGNALS = _SIGNALS.union(_MORE, _CUT, ["found"])

_FAILED = _set(
    "error err fail failed failure exception timeout timedout denied unavailable unauthorized"
    " unauthenticated forbidden ratelimited throttled deadlineexceeded permissiondenied internal"
    " resourceexhausted serviceunavailable internalerror invalidargument ko"
)
_REFUSED = _set("declined rejected refused aborted blocked bounced")
_STATES = dict.fromkeys(_set("empty notfound noresults zeroresults nodata nomatch"), Defect.EMPTY)
_STATES |= {"truncated": Defect.TRUNCATED, "partial": Defect.PARTIAL, "incomplete": Defect.PARTIAL}
_NOTHING = Degraded(Defect.EMPTY, "a list or object with no data in it")


def value_faults(value: Any, role: ToolRole, depth: int = 0) -> Iterator[Degraded]:
    if isinstance(value, str):
        yield from text_faults(value, role)
        value = len(value) <= 300 and _as_fields(value)
        if not value:
            return
    if value and isinstance(value, dict) and depth < 4:
        yield from _object_faults(
            dict(zip(map(_key, value), value.values(), strict=True)), role, depth
        )
    elif _is_hollow(value):
        yield _NOTHING
    elif isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        # One row may well be the record of something that failed; a lone error is not a row.
        keys = set(map(_key, value[0]))
        if keys & _ERRORS and keys <= _ENVELOPE:
            yield from value_faults(value[0], role, depth + 1)


def _as_fields(text: str) -> dict[str, Any]:
    """A short text made only of `key: value` lines or `key=value` words."""
    if ":" not in text and "=" not in text:
        return {}
    lines = text.strip().splitlines()
    parts = lines if len(lines) > 1 or "=" not in text else text.split()
    pairs = [re.fullmatch(r"([a-z_]\w*)(?:: |=)(.*)", part) for part in parts]
    return {pair[1]: parse(pair[2]) for pair in pairs if pair} if all(pairs) else {}


def _object_faults(fields: Mapping[str, Any], role: ToolRole, depth: int) -> Iterator[Degraded]:
    body = {key: item for key, item in fields.items() if key not in _ENVELOPE}
    filled = {key: item for key, item in body.items() if not _is_hollow(item)}
    # `{"job": 7, "status": "failed"}` is a healthy answer to a question about a job.
    bare = filled.keys() <= _STATUSES
    for key, item in fields.items():
        if key in _META and isinstance(item, dict):
            yield from filter(None, (_shortfall(_key(k), inner) for k, inner in item.items()))
        elif key in _SIGNALS and item is not None:
            failure = _failure(key, item, about_call=bare or role.writes, writes=role.writes)
            if fault := (Degraded(Defect.ERROR, failure) if failure else _shortfall(key, item)):
                yield fault
    if not _TOTALS.isdisjoint(fields) and (partial := _fewer_than_total(fields, body)):
        yield partial
    if _holds_nothing(fields, body, filled):
        yield _NOTHING
    elif len(body) == 1 and body.keys() <= _BODIES:
        (inner,) = body.values()
        yield from value_faults(parse(inner) if isinstance(inner, str) else inner, role, depth + 1)
    if bare and "title" not in fields:
        for said in (fields.get(key) for key in _TALK):
            if said and isinstance(said, str):
                yield from text_faults(said, role)


def _failure(key: str, item: Any, *, about_call: bool, writes: bool) -> str:
    state = _state(item)
    if key in _ERRORS and item and state not in ("none", "null", "ok", "0", "false", "success"):
        counted = isinstance(item, int | float | list) and item is not True
        if about_call or not counted:
            return f"its '{key}' field is set"
    if (key in _FAILED_FLAGS and state == "true") or (key in _SUCCESS_FLAGS and state == "false"):
        return f"its '{key}' field is {state}"
    if key in _HTTP_CODES and (about_call or key != "code") and re.fullmatch(r"[45]\d\d", state):
        return f"HTTP status {state}"
    if key in _EXIT_CODES and about_call and state.strip("0").isdecimal():
        return f"exit code {state}"
    failed = state in _FAILED and (about_call or (key, state) == ("status", "error"))
    if key in _STATUSES and (failed or (writes and state in _REFUSED)):
        return f"its '{key}' field is '{state}'"
    return ""


def _shortfall(key: str, item: Any) -> Degraded | None:
    state = _state(item)
    if key in _STATUSES and state in _STATES:
        return Degraded(_STATES[state], f"its '{key}' field is '{state}'")
    if key == "found" and state == "false":
        return Degraded(Defect.EMPTY, "its 'found' field is false")
    if key in _CUT and state == "true":
        return Degraded(Defect.TRUNCATED, f"its '{key}' field is true")
    if key in _MORE and item and state not in ("false", "null"):
        return Degraded(Defect.PARTIAL, f"its '{key}' field says that there is more")
    return None


def _fewer_than_total(fields: Mapping[str, Any], body: Mapping[str, Any]) -> Degraded | None:
    rows = next(iter(body.values())) if len(body) == 1 else None
    if not (rows and isinstance(rows, list)):
        return None
    priced = isinstance(rows[0], dict) and "price" in rows[0]  # a cart's total is not a count
    for key, total in fields.items():
        counts = key in _TOTALS and type(total) is int and not (key == "total" and priced)
        if counts and len(rows) < total:
            return Degraded(Defect.PARTIAL, f"{len(rows)} of {total} items")
    return None


def _holds_nothing(
    fields: Mapping[str, Any], body: Mapping[str, Any], filled: Mapping[str, Any]
) -> bool:
    if not _BODIES.isdisjoint(filled) or (filled and len(filled) == len(body)):
        return False
    counts_none = any(fields[key] == 0 for key in fields.keys() & (_COUNTS | _TOTALS))
    if not filled:
        return bool(body) or counts_none or _is_hollow(fields)
    # Beside an empty list of results, a few short strings only repeat what was asked.
    echoes = len(filled) <= 3 and all(isinstance(i, str) and len(i) < 80 for i in filled.values())
    listed = any(item == [] and (key in _BODIES or counts_none) for key, item in body.items())
    return echoes and listed


def _is_hollow(value: Any, depth: int = 0) -> bool:
    if not value:
        return value is None or isinstance(value, str | list | dict)
    if type(value) not in (dict, list) or depth > 3:
        return False
    for item in value.values() if type(value) is dict else value:
        if not _is_hollow(item, depth + 1):
            return False
    return True


def _state(item: Any) -> str:
    return (
        _key(str(item))
        if isinstance(item, int) or (isinstance(item, str) and len(item) < 24)
        else ""
    )


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()
