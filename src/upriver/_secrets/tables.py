"""Secrets in a column that a label heads: in CSV, a query's output, an INSERT or an HTML table."""

from collections.abc import Iterator
from itertools import chain

from upriver._secrets.labels import Label, Labelled, fits, label_of, stands_out
from upriver._secrets.syntax import (
    BLANK,
    ESCAPE,
    LINE_NUMBER,
    NEWLINE,
    NEXT_LINE,
    QUOTE,
    Span,
    Text,
    compiled,
)

_Rows = Iterator[list[Span]]  # the cells of a table's header, and then those of each row

_LONGEST_HEADER = 600  # characters on each side of the label
_LONGEST_ROW = 10_000
_MAX_OTHER_LINES = 2  # in a row, such as rules, before a table counts as ended

_TAB = r"\t|\\++t"
# In a `Text`, the line of a box is a `?`.
_BAR = r"\||(?:(?<!\S)|(?<=[?+]))\?(?![^\s\\])|\\++u25(?:02|03|06|51)"
# Each splits a line where its group matches. A table has the first that its header has.
_DELIMITERS = (f"({_BAR})", r'"[^"]*+"|(,)', r'"[^"]*+"|(;)', f"({_TAB})", r"(\ {2,}+)(?=\S)")
_SPACE = r"(?<=\S)(\ ++)(?=\S)"
_RULE = rf"{NEXT_LINE}[|:\ +]*+(?:[-=?]|\\++u25..){{2}}"
_LOGINS = r"(?i)[\W\d]*+(?:id\W++)?(?:user|login|e-?mail|name)\w*+\W++password[\w |]*+"
_COMMA = r"""'[^'\n]*+'|"[^"\n]*+"|\([^()]*+\)|(,)"""
_LIST = r"""[(\[]((?>'[^'\n]*+'|"[^"\n]*+"|\([^()]*+\)|[^()\[\]'"])++)[)\]]"""
_BETWEEN_LISTS = rf"(?>{NEXT_LINE}|{BLANK}|,|(?i:values)|{QUOTE}\w++{QUOTE}:\ ?\[)++"
_TAG = r"</?[a-z][^<>]{0,99}+>"
_MARGIN = rf"(?>{NEXT_LINE}|{BLANK}|{QUOTE}|[`*]|{_TAG})"
_NAME = r"(?:[A-Za-z_\#%][A-Za-z_./-]*+\d{0,2}+(?:_\w++)?(?:\ |\Z)){0,5}|\d++"
_CELL = rf"""{_MARGIN}*+((?>(?!</)[^\s"'`\\]|{ESCAPE})++){_MARGIN}*+"""
# A number, which may be JSON's and must stay one, a rule, a column's type, or code.
_NO_VALUE = r"""[^A-Za-z]++(?:[eE][+-]?\d{1,3})?\Z | varchar | [\w.]{3,}+[(\[]
    | [a-z]++[._][a-z_.]++\Z"""
# What may follow a hint in a header: the end of its name and cell, and then only other names.
_REST_OF_HEADER = rf"""[\w.-]*+(?>{QUOTE}|[`*]|</[^t]\w*+>)*+(?:
      (?P<html>\s*+</t[hd]>)
    | (?!\ \w)(?>[\w,` ]++|{NEXT_LINE}|{BLANK}|{QUOTE})*+(?P<list>[)\]])
        (?=\ FROM|{_BETWEEN_LISTS}[(\[])
    | (?:(?!\ \w)|(?=[\w\ |]*+{_RULE}))
        (?>[\w\ .,;|?*`\#/%-]++|{QUOTE}|{_TAB}|\\++u25..)*+(?<![,;.]){NEWLINE})"""


def under_label(text: Text, at: Labelled, *, doubtful: bool = False) -> tuple[list[Span], int]:
    raw, start, end = text.raw, at.start, at.hint_end
    if not (rest := compiled(_REST_OF_HEADER).match(raw, end, end + _LONGEST_HEADER)):
        return [], end
    window = max(start - _LONGEST_HEADER, 0)
    if rest["html"]:
        rows = _html_rows(raw, raw.rfind("<tr", window, start))
    elif not rest["list"]:
        rows = _delimited_rows(raw, _lines(raw, window, start))
    elif raw.startswith(" FROM stdin", rest.end()):
        rows = _dumped_rows(raw, _lines(raw, window, start))
    else:
        rows = _list_rows(raw, max(raw.rfind(mark, window, start) for mark in "(["))
    spans, stop = _in_columns(raw, rows, doubtful)
    return spans, max(stop, end)


def _in_columns(raw: str, rows: _Rows, doubtful: bool) -> tuple[list[Span], int]:
    """The secrets in a table, and where it ends."""
    header = next(rows, [])
    names = [" ".join(compiled(_MARGIN).sub(" ", raw[slice(*at)]).split()) for at in header]
    names[:1] = [" ".join(name.split()[-2:]) for name in names[:1]]  # other text may come first
    if not all(compiled(_NAME).fullmatch(name) for name in names):
        return [], 0
    labels = {column: label for column, name in enumerate(names) if (label := label_of(name))}
    spans, stop, others = [], 0, 0
    for row in rows if labels else ():
        if len(row) != len(header):
            if (others := others + 1) > _MAX_OTHER_LINES:
                break
            continue
        stop, others = row[-1][1], 0
        for column, label in labels.items():
            cell = compiled(_CELL).fullmatch(raw, *row[column])
            if cell and _is_secret(cell[1], label, doubtful):
                spans.append(cell.span(1))
    return spans, stop


def _is_secret(value: str, label: Label, doubtful: bool) -> bool:
    if compiled(_NO_VALUE).match(value):
        return False
    if label.name.lower() in ("token", "auth", "secret", "pass"):  # these head other things too
        return stands_out(value, label)
    return fits(value, label, is_literal=doubtful)


def _cells(raw: str, row: Span, delimiter: str) -> list[Span]:
    """`row`, split where `delimiter` matches with its group."""
    edges = [edge for at in compiled(delimiter).finditer(raw, *row) if at[1] for edge in at.span()]
    return list(zip([row[0], *edges[1::2]], [*edges[::2], row[1]], strict=True))


def _list_rows(raw: str, start: int) -> _Rows:
    """`(a, b) VALUES (1, 2)`, or `[["a", "b"], [1, 2]]`."""
    row = compiled(_LIST).match(raw, start, start + _LONGEST_ROW) if start >= 0 else None
    while row:
        yield _cells(raw, row.span(1), _COMMA)
        row = compiled(_BETWEEN_LISTS + _LIST).match(raw, row.end(), row.end() + _LONGEST_ROW)


def _html_rows(raw: str, start: int) -> _Rows:
    while start >= 0 and (end := raw.find("</tr>", start, start + _LONGEST_ROW)) >= 0:
        yield _cells(raw, (start, end), "(</t[hd]>)")
        start = raw.find("<tr", end, end + 100)


def _dumped_rows(raw: str, lines: Iterator[Span]) -> _Rows:
    """PostgreSQL's `COPY t (a, b) FROM stdin;`."""
    if header := compiled(_LIST).search(raw, *next(lines, (0, 0))):
        yield _cells(raw, header.span(1), _COMMA)
        yield from (_cells(raw, line, f"({_TAB})") for line in lines)


def _delimited_rows(raw: str, lines: Iterator[Span]) -> _Rows:
    header = next(lines, (0, 0))
    delimiter = next((each for each in _DELIMITERS if len(_cells(raw, header, each)) > 1), _SPACE)
    names = [cell for cell in _cells(raw, header, delimiter) if raw[slice(*cell)].strip()]
    # Without a rule under it, such a line is as likely prose, code or a later row.
    needs_rule = delimiter == _SPACE or len(names) < 2 or raw.find(" |", *header) >= 0
    is_logins = compiled(_LOGINS).fullmatch(raw, *header)
    if is_logins or not needs_rule or compiled(_RULE).match(raw, header[1]):
        yield from (_cells(raw, line, delimiter) for line in chain([header], lines))


def _lines(raw: str, window: int, at: int) -> Iterator[Span]:
    """The line that holds `at`, and those after it, without their numbers if it has one.

    If its line break is escaped, the lines are in a JSON string, and end where that does.
    """
    newline = compiled(r"\n|(\\{1,32}+)n").search(raw, at, at + _LONGEST_ROW)
    if not newline:
        return
    quote = rf'|(?<!\\)(\\{{0,{2 * len(newline[1]) - 2}}}")' if newline[1] else ""
    edge = compiled(NEWLINE + quote)
    window = max(window, raw.rfind("\n", window, at))
    start = max((found.end() for found in edge.finditer(raw, window, at)), default=window)
    is_numbered = compiled(LINE_NUMBER).match(raw, start)
    while True:
        if is_numbered and (number := compiled(LINE_NUMBER).match(raw, start)):
            start = number.end()
        found = edge.search(raw, start, start + _LONGEST_ROW)
        yield start, found.start() if found else min(start + _LONGEST_ROW, len(raw))
        if not found or found.lastindex:
            return
        start = found.end()
