"""Finds the JSON documents in a stream. They may be one a line or indented, and among log lines."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import msgspec
from msgspec import Raw, Struct

from upriver._errors import InputError
from upriver._formats.io import streams
from upriver._otlp.ids import identifier
from upriver._otlp.request import decode_request
from upriver._text.lenient_json import decode, mend_surrogates

MAX_UNREADABLE = 100  # broken documents in one file

_OPENING = re.compile(rb'\s*(?>\[\s*)*+(?:\{\s*(?:["}]|$)|(?<=[\[\s])$)')
# Finds a span's own id. The first two branches skip the ids by which it refers to other spans.
_ID = (
    rb'"references"\s*:[^\]]{0,999}|"parent"\s*:\s*\{[^}]{0,999}|'
    rb'"(?:spanId|spanID|span_id|context\.span_id|id)"\s*:\s*"?(?:0x)?([^\s",}]{1,64})'
)
_TRACE_WORDS = rb'"(?:resourceSpans|spanId|span_id|role|run_type|attributes)"\s*:'


class JsonDocument(Struct):
    """A parsed JSON value, and the line on which it starts."""

    value: Any
    line: int
    data: bytes = b""  # its source text, kept only if it has several lines

    def lines_of_list(self, key: str | None, length: int) -> list[int]:
        """The line of each item of the list under `key`, or of the document if that is a list."""
        try:
            listed = self.data if key is None else _decode_fields(self.data)[key]
            items = _decode_items(listed)
        except (msgspec.DecodeError, KeyError):
            return [self.line] * length
        position = self.data.find(listed)
        line = self.line + self.data.count(b"\n", 0, position)
        lines = []
        for item in items:
            start = self.data.find(item, position)
            lines.append(line + self.data.count(b"\n", position, start))
            end = start + len(item)
            line, position = line + self.data.count(b"\n", position, end), end
        return lines

    def lines_of_ids(self) -> dict[str, int]:
        """Maps the id of each span in the document to the line that first gives it."""
        lines: dict[str, int] = {}
        line, position = self.line, 0
        for found in re.finditer(_ID, self.data):
            if not found[1]:
                continue
            line += self.data.count(b"\n", position, found.start())
            position, text = found.start(), found[1].decode(errors="replace")
            number = text.isdecimal() and self.data[found.start(1) - 1] not in b'"x'
            lines.setdefault(identifier(int(text) if number else text, 8), line)
        return lines


class Unreadable(Struct):
    """Text that looks like a record of a trace, but cannot be read."""

    line: int
    cause: str
    whole_part: Any = None  # of a document that is cut off: its value up to the last whole record


_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_items = msgspec.json.Decoder(list[Raw]).decode


def documents(stream: IO[bytes]) -> Iterator[JsonDocument | Unreadable]:
    """Each document in `stream`, in order. Log lines are skipped.

    JSON Lines are read a line at a time, so their size has no limit. Once a document spans several
    lines, the rest of the stream is read in one piece.
    """
    number, one_a_line = 0, False
    while line := stream.readline(streams.MAX_DOCUMENT + 1):
        number += 1
        if len(line) > streams.MAX_DOCUMENT:
            raise streams.too_large("this line", f"line {number}")
        if line.isspace():
            continue
        if not _OPENING.match(line):
            yield from _in_log_line(line, number)
        elif (value := _try_decode(line)) is not None:
            one_a_line = True
            yield JsonDocument(value, number)
        elif one_a_line and streams.peek(stream, 2) in (b'{"', b"[{"):
            yield from _in_text(line, number)
        else:
            yield from _in_rest(line + streams.read_rest(stream), number)


def _try_decode(data: bytes) -> Any:
    """The value of `data` if it is exactly one valid JSON document, else None."""
    try:
        return decode_request(data) or decode(data)
    except (msgspec.DecodeError, UnicodeError):
        return None


def _in_log_line(line: bytes, number: int) -> Iterator[JsonDocument | Unreadable]:
    """The document that follows a logger's prefix in `line`, if there is one."""
    start = line.find(b'{"')
    if start >= 0 and (value := _try_decode(line[start:])) is not None:
        yield JsonDocument(value, number)
    elif re.search(_TRACE_WORDS, line):
        yield Unreadable(number, "not valid JSON")


def _in_rest(data: bytes, number: int) -> Iterator[JsonDocument | Unreadable]:
    if (value := _try_decode(data)) is not None:
        yield JsonDocument(value, number, data)
    else:
        yield from _in_text(data, number)


def _in_text(data: bytes, number: int) -> Iterator[JsonDocument | Unreadable]:
    """The documents in `data`, which starts on line `number`. It goes on after a broken one.

    This uses the standard library's slower parser, which also accepts NaN and control characters.
    """
    scan = json.JSONDecoder(strict=False).raw_decode
    text = mend_surrogates(_utf8(data, number))
    position = unreadable = 0
    while found := re.compile(r"[^\s,\ufeff\x1e][^\n]{0,80}").search(text, position):
        start = found.start()
        number += text.count("\n", position, start)
        if not _OPENING.match(found[0].encode()):
            position = text.find("\n", start) + 1 or len(text)
            yield from _in_log_line(text[start:position].encode(), number)
        else:
            try:
                value, position = scan(text, start)
            except ValueError as error:
                if (unreadable := unreadable + 1) > MAX_UNREADABLE:
                    raise InputError(
                        f"over {MAX_UNREADABLE} documents are not valid JSON"
                    ) from None
                position = _next_opening(text, start)
                yield _unreadable(error, text, start, position, number)
            else:
                several_lines = text.find("\n", start, position) >= 0
                yield JsonDocument(value, number, text[start:position].encode() * several_lines)
        number += text.count("\n", start, position)


def _utf8(data: bytes, number: int) -> str:
    """`data` as text. If it is not UTF-8, raises an InputError that names the line."""
    try:
        # Incremental, because a file that is cut off may end in the middle of a character.
        return codecs.getincrementaldecoder("utf-8")().decode(data)
    except UnicodeDecodeError as error:
        line = number + data.count(b"\n", 0, error.start)
        raise InputError("not UTF-8", place=f"line {line}", remedy="save it as UTF-8") from None


def _next_opening(text: str, start: int) -> int:
    """Where the next document starts after a broken one. A broken indented list takes the rest."""
    in_list = text[start] == "[" and "\n" in text[start : start + 3]
    found = None if in_list else re.compile(r"\n[{\[]").search(text, start)
    return found.start() if found else len(text)


def _unreadable(error: ValueError, text: str, start: int, end: int, number: int) -> Unreadable:
    """The line and the cause of the parser's `error` in `text[start:end]`."""
    stop = min(getattr(error, "pos", start), end)
    problem = getattr(error, "msg", "a number is too long")
    rest = text[stop:end].strip()
    line = number + text[start:stop].rstrip("" if rest else None).count("\n")
    if not rest or (problem.startswith(("Unterminated", "Invalid \\u")) and "\n" not in rest):
        return Unreadable(line, "the JSON is cut off", _whole_part(text[start:end]))
    return Unreadable(line, f"not valid JSON ({problem.removesuffix(' at').lower()})")


def _whole_part(text: str) -> Any:
    """The fields and the items that are whole in a list, or in an object of lists, cut off."""
    scan = json.JSONDecoder(strict=False).raw_decode
    gap = re.compile(r"[\s,:]*+")
    found: Any = {} if text.startswith("{") else []
    items, position = found, 1

    def next_value() -> Any:
        nonlocal position
        value, position = scan(text, gap.match(text, position).end())  # type: ignore[union-attr]
        return value

    with suppress(ValueError):
        while type(items) is dict:
            key = str(next_value())
            try:
                found[key] = next_value()
            except ValueError:
                if not (opening := re.compile(r"\s*+:\s*+\[").match(text, position)):
                    raise
                found[key] = items = []
                position = opening.end()
        while type(items) is list:
            items.append(next_value())
    return found
