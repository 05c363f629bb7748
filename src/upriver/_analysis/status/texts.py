"""Finds the defects of a plain-text result. The patterns are in the lexicon's `result_text`."""

import re
from collections.abc import Iterator

from upriver._analysis.effects.roles import ToolRole
from upriver._analysis.status.defects import Defect, Degraded, clip
from upriver._lexicon import Patterns, WordLists

_PATTERNS = Patterns("result_text")
_CUES = WordLists("result_text")
_EDGE = 240  # characters read at each end of a text; a text within that length is one statement
_LONGEST_BLANK_LIST = 1000


def text_defects(text: str, role: ToolRole) -> Iterator[Degraded]:
    """The defects that show at the start or the end of `text`."""
    text = text.strip()
    if not text:
        yield Degraded(Defect.EMPTY, "no output")
        return
    head, tail = text[:_EDGE].lower(), text[-_EDGE:].lower()
    if _may_start_with_error(head[:100]) and re.match(_PATTERNS.error_opening, head):
        yield Degraded(Defect.ERROR, "the text opens as an error message")
    elif tail.endswith(tuple(_CUES.stock_endings)):
        yield Degraded(Defect.ERROR, "the text ends as an error message")
    if len(text) <= _EDGE and text.count("\n") < 3 and (degraded := _stated_defect(head, role)):
        yield degraded
    if len(text) <= _LONGEST_BLANK_LIST and _is_heading_alone(text):
        yield Degraded(Defect.EMPTY, "a heading with nothing under it")
    if head.startswith(("warn", "note", "[warn")) and (defaults := stand_in(text)):
        yield defaults
    if any(map(tail.__contains__, _CUES.truncation_cues)) and re.search(
        _PATTERNS.truncation_mark, tail.rpartition("\n")[2]
    ):
        yield Degraded(Defect.TRUNCATED, "the text ends with a cut-off mark")
    if _is_broken_json(text):
        yield Degraded(Defect.TRUNCATED, "JSON that stops in the middle")
    for end in (head, tail):
        more = any(map(end.__contains__, _CUES.partial_cues)) and re.search(
            _PATTERNS.partial_mark, end
        )
        counts = [int(count) for count in more.groups() if count] if more else []
        if more and (not counts or counts[0] < counts[1]):
            total = str(counts[1]) if counts else ""
            yield Degraded(Defect.PARTIAL, "the text says that there is more", total=total)


def stand_in(warning: str) -> Degraded | None:
    """The defect, if `warning` says that the values beside it are defaults and not the data."""
    line = clip(warning, _EDGE).partition("\n")[0]
    said = line.lower()
    if any(map(said.__contains__, _CUES.stand_in_cues)) and re.search(_PATTERNS.stand_in, said):
        rule = "a warning says that its values are defaults"
        return Degraded(Defect.ERROR, rule, line, stand_in=True)
    return None


def _is_heading_alone(text: str) -> bool:
    """Whether `text` is a heading of results over blank entries, or a table with no rows."""
    heading, *rest = text.lower().split("\n")
    if rest and rest[-1] == "(0 rows)":
        return True
    if "|" in heading and len(rest) == 1:
        return "--" in rest[0] and not rest[0].strip("|-+: ")
    if ":" not in heading and heading[0] != "#":
        return False
    # "Rows: 12" is data, so a line below the heading is blank only if it has no value at all.
    return all(re.match(_PATTERNS.blank_entry, line) for line in rest if line) and bool(
        re.match(_PATTERNS.heading, heading)
        and (rest or heading[0] == "#" or heading.endswith((":", '"', ":**")))
    )


def _may_start_with_error(opening: str) -> bool:
    """A quick test that most results fail, so that the slow pattern is rarely compiled or run."""
    if opening[0] in "45<" or opening.startswith(("http", "status")) or opening[0] > "\u0400":
        return True
    return any(map(opening.__contains__, _CUES.error_cues))


def _stated_defect(text: str, role: ToolRole) -> Degraded | None:
    """The defect that the first sentence of a short result states, after any apology."""
    text = re.sub(rf"^{_PATTERNS.apology}\W{{1,3}}", "", text.replace("’", "'"))
    statement = re.split(r"(?<=[.!?])\s", text, maxsplit=1)[0]
    spaced = statement if " " in statement else statement.replace("_", " ")  # DEADLINE_EXCEEDED
    if _matches_early(_PATTERNS.error_statement, spaced):
        return Degraded(Defect.ERROR, "the text is a statement of failure")
    if not _matches_early(_PATTERNS.empty_statement, spaced):
        return None
    if role.writes and not role.shell and "not " in spaced:  # "recipient not found"
        return Degraded(Defect.ERROR, "the text says that the action found nothing to act on")
    return Degraded(Defect.EMPTY, "the text says that there is nothing")


def _matches_early(pattern: str, statement: str) -> bool:
    """Whether `pattern` matches in the first few words of `statement`.

    A match in a row of data, such as `- subject: login failed`, does not count.
    """
    found = re.search(pattern, statement)
    before = statement[: found.start()] if found else ""
    in_data = before.startswith(("- ", "* ", "#")) or "\n" in before
    return bool(found) and len(before.split()) <= 8 and not in_data


def _is_broken_json(text: str) -> bool:
    if text[0] not in "{[" or text[-1] in "}]":
        return False
    return bool(re.match(r'[\[{\s]{1,9}"[\w ]{1,40}":', text)) and text.count("{") > text.count("}")
