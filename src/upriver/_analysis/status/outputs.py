"""Separates what a command printed from the exit code and the lines that its tool adds."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from upriver._lexicon import Patterns, load
from upriver._text.json_values import as_dict

_PATTERNS = Patterns("command_output")
_FRAME_LINES = 8  # at each end of a result
_LONGEST_FRAME_LINE = 200


class Output(NamedTuple):
    """The result of a command."""

    text: str
    exit_code: int | None = None  # None if the result does not give it


def command_output(text: str, value: Any) -> Output:
    """The output in a result, given as its `text` and parsed as `value`."""
    if type(value) is dict:
        return _from_fields(text, value)
    head = text.split("\n", _FRAME_LINES)
    start, code = _frame(head[:_FRAME_LINES])
    tail = "\n".join(head[start:]).rstrip().rsplit("\n", _FRAME_LINES)
    cut, last_code = _frame(tail[::-1][:_FRAME_LINES])
    return Output("\n".join(tail[: len(tail) - cut]), last_code if code is None else code)


def _frame(lines: list[str]) -> tuple[int, int | None]:
    """How many of the first `lines` the tool added, and the exit code in them."""
    code = None
    for count, line in enumerate(lines):
        is_frame, given = _read_line(line[:_LONGEST_FRAME_LINE])
        if not is_frame:
            return count, code
        code = given if code is None else code
    return len(lines), code


@lru_cache(maxsize=256)  # a tool adds the same few lines to every result
def _read_line(line: str) -> tuple[bool, int | None]:
    """Whether the tool added `line`, and the exit code that it gives."""
    line = line.strip().lower()
    if found := re.match(_PATTERNS.exit_code, line):
        return True, int(found[1])
    return not line or bool(re.match(_PATTERNS.frame, line)), None


def _from_fields(text: str, value: dict[str, Any]) -> Output:
    fields = {
        key.replace("_", "").lower(): item
        for key, item in (as_dict(value.get("metadata")) | value).items()
    }
    codes = (fields.get(key) for key in load("result_fields")["exit_codes"])
    code = next((code for code in codes if type(code) is int), None)
    streams = [
        fields[key] for key in load("command_output")["streams"] if type(fields.get(key)) is str
    ]
    return Output("\n".join(streams) if streams or code is not None else text, code)
