"""Decides whether a record or a part of an unknown type could hold a step of the run.

Producers add new types all the time, and most are bookkeeping. So an unknown type is judged by its
fields: calls, results and messages need some of a few kinds of field, whatever they are called.
"""

import re
from functools import lru_cache
from typing import Any

# The last word of a field's name, as in `tool_input`, `toolCallId` or `aggregated_output`.
_CALL_FIELD = (
    r"(?:tool|function|call|use)s?(?:id|ids|name|calls?|uses?|results?|invocations?|requests?)$"
    r"|^(?:tool|function|action|observation|cmd|code|script|query|url)$"
    r"|(?:arguments|args|input|parameters|params|command|output|result|response|stdout|stderr)s?$"
)
_TEXT_FIELD = r"(?:content|message|text|prompt|part|body|error|value|summary)s?$"
_PROSE_WORDS = 24  # a longer text may be a message or a result, whatever its field is called
_MAX_VALUES = 10_000


def may_hold_step(record: Any) -> bool:
    """Whether `record` could be, or hold, a tool call, a result or a message."""
    return _has_field(record, text_counts=True)


def may_hold_call(record: Any) -> bool:
    """Whether `record` could be, or hold, a tool call or a result. Text alone does not count."""
    return _has_field(record, text_counts=False)


def is_call_or_result(value: Any) -> bool:
    """Whether `value` is plainly a call or a result: it has a call id, or a name and a payload."""
    if type(value) is not dict:
        return False
    keys = {_letters(key[-64:]) for key in value}
    named = not keys.isdisjoint(("name", "tool", "toolname", "function", "functionname"))
    payloads = ("arguments", "args", "input", "parameters", "response", "result", "output")
    has_id = not keys.isdisjoint(("toolcallid", "tooluseid", "callid"))
    return has_id or (named and not keys.isdisjoint(payloads))


def _letters(key: str) -> str:
    return "".join(filter(str.isalpha, key.lower()))


def _has_field(record: Any, *, text_counts: bool) -> bool:
    pending = [record]
    for _ in range(_MAX_VALUES):
        if not pending:
            return False
        value = pending.pop()
        if type(value) is list:
            pending += value
        elif type(value) is str:
            if text_counts and value.count(" ", 0, 4096) >= _PROSE_WORDS:
                return True
        elif type(value) is dict:
            for key, inner in value.items():
                kind = _kind_of_field(key[-64:])
                if (kind == "call" or (kind == "text" and text_counts)) and _has_text(inner):
                    return True
                pending.append(inner)
    return True


@lru_cache(maxsize=1024)
def _kind_of_field(key: str) -> str:
    letters = _letters(key)
    if re.search(_CALL_FIELD, letters):
        return "call"
    return "text" if re.search(_TEXT_FIELD, letters) else ""


def _has_text(value: Any) -> bool:
    """Whether there is a string in `value`. Counts, such as `{"input": 120}`, have none."""
    if type(value) is dict:
        return any(map(_has_text, value.values()))
    if type(value) is list:
        return any(map(_has_text, value))
    return type(value) is str and bool(value)
