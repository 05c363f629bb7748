"""Private keys in PEM or PuTTY form, also where each line has something before it.

A tool that reads a file adds line numbers, a diff adds `+`, and grep adds the file's name.
"""

from collections.abc import Iterable, Iterator

from upriver._secrets.syntax import NEWLINE, QUOTE, WHITESPACE, Finder, Span, Text, compiled

_MAX_KEY = 32_768  # characters of text that one key, with what stands before its lines, may take
_FULL_LINE = 40  # characters of base64; only a key's last line is shorter
_MAX_HEADERS = 4  # lines such as `Proc-Type:` between the first marker and the key

_BASE64 = r"(?>[A-Za-z0-9+/=]|\\{1,32}+(?:/|u002[bB]))"
_BEGIN = r"-----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY(?:\ BLOCK)?-----"
_END = r"-----END\ [A-Z ]{0,20}PRIVATE\ KEY(?:\ BLOCK)?-----"
_PLAIN = rf"""{_BEGIN}(?>{WHITESPACE}++(?:Proc-Type|DEK-Info):\ [\w,-]++)*+
    (?>{WHITESPACE}*+{_BASE64}{{16,}}+)++(?:{WHITESPACE}*+{_BASE64}++){{0,2}}{WHITESPACE}*+{_END}"""
# A key's lines may also be the strings of a list, or stand in one line with spaces between them.
_LINE_BREAK = rf"{NEWLINE}|{QUOTE},|(?<=[A-Za-z0-9+/=]{{64}})\ |(?<=-----)\ "
_RUN_OR_ESCAPE = rf"({_BASE64}++)|\\++(?:u[0-9a-fA-F]{{4}}|.)?"


def _after_begin(text: Text, start: int, end: int) -> tuple[list[Span], int]:
    marker = compiled(_BEGIN).match(text.raw, start)
    if not marker:
        return [], end
    in_diff = text.raw.endswith("+", 0, start)
    if not in_diff and (plain := compiled(_PLAIN).match(text.raw, start, start + _MAX_KEY)):
        return [plain.span()], plain.end()
    lines = list(
        _key_lines(text.raw, _lines_after(text.raw, marker.end(), "-----"), in_diff=in_diff)
    )
    return lines, lines[-1][1] if lines else marker.end()


def _after_putty_header(text: Text, start: int, end: int) -> tuple[list[Span], int]:
    lines = list(_key_lines(text.raw, _lines_after(text.raw, end, "Private-"), in_diff=False))
    return lines, lines[-1][1] if lines else end


def _before_end(text: Text, start: int, end: int) -> tuple[list[Span], int]:
    """The end of a key whose start is not shown, as in the output of `tail`."""
    raw = text.raw
    if not compiled(_END).match(raw, start):
        return [], end
    window = max(start - _MAX_KEY, raw.rfind("-----END ", max(start - _MAX_KEY, 0), start), 0)
    if raw.find("-----BEGIN ", window, start) >= 0:
        return [], end
    in_diff = raw.endswith("+", 0, start)
    *lines, _ = _lines(raw, window, start)
    runs = [run for line in reversed(lines) if (run := _last_run(raw, line, in_diff=in_diff))]
    count = next((n for n, run in enumerate(runs) if n and not _is_full(run)), len(runs))
    return runs[:count] if any(map(_is_full, runs[:count])) else [], end


def _lines_after(raw: str, start: int, closing: str) -> Iterator[Span]:
    """The lines from `start` to the one that holds `closing`."""
    end = raw.find(closing, start, start + _MAX_KEY)
    return _lines(raw, start, end + len(closing) if end >= 0 else min(start + _MAX_KEY, len(raw)))


def _lines(raw: str, start: int, end: int) -> Iterator[Span]:
    for found in compiled(_LINE_BREAK).finditer(raw, start, end):
        yield start, found.start()
        start = found.end()
    yield start, end


def _key_lines(raw: str, lines: Iterable[Span], *, in_diff: bool) -> Iterator[Span]:
    """The base64 of each of `lines`, up to the first that is no part of the key."""
    begun, others = False, 0
    for line in lines:
        if raw.endswith(("-----", "Private-"), *line):
            return
        run = _last_run(raw, line, in_diff=in_diff)
        if run and _is_full(run):
            begun, others = True, 0
            yield run
        elif run and begun:
            if (run[1] - run[0]) % 4 == 0:  # the last line; base64 comes in groups of four
                yield run
            return
        elif (others := others + 1) > _MAX_HEADERS:
            return


def _last_run(raw: str, line: Span, *, in_diff: bool) -> Span | None:
    """The last stretch of base64 in a line, unless that is too short or a line number."""
    runs = [found for found in compiled(_RUN_OR_ESCAPE).finditer(raw, *line) if found[1]]
    run = next((found for found in reversed(runs) if len(found[1]) >= 4), None)
    if run is None or run[1].isdigit():
        return None
    return run.start() + (in_diff and run[1][0] == "+"), run.end()


def _is_full(run: Span) -> bool:
    return run[1] - run[0] >= _FULL_LINE


def whole_keys(text: str) -> Iterator[str]:
    """Each key in `text` as it is in its file, without what stands before its lines."""
    for marker in compiled(_BEGIN).finditer(text):
        spans, _ = _after_begin(Text(text, ""), marker.start(), marker.end())
        lines = [text[start:end] for start, end in spans]
        if lines and not lines[0].startswith("-----"):
            lines = [marker[0], *lines, marker[0].replace("BEGIN", "END")]
        if lines:
            yield "\n".join(lines)


FINDERS: list[tuple[str, Finder]] = [
    ("-----begin ", _after_begin),
    ("-----end ", _before_end),
    ("private-lines:", _after_putty_header),
]
