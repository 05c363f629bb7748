"""Splits text into sentences.

There is one splitter, `sentence_spans`, and a pattern for what ends a sentence in each kind of
text. Stored investigations refer to the sentences that `removable_sentences` gave, so its
patterns must not change.
"""

import json
import re
from collections.abc import Container, Iterable, Iterator

from upriver._text.search.offsets import Span

# In one line of a model's answer. The full stop of a list's number ("1. ") ends nothing.
ANSWER_BREAK = r"(?<=[^\d][.!?])\s+|(?<=\d\d[.!?])\s+|(?<=。)"
# In a mail, a page or a file. A line break counts unless the next line starts in lower case, as
# it does in wrapped text. So does an HTML tag that starts or ends a block, and the end of a value
# in JSON that could not be parsed.
DOCUMENT_BREAK = (
    r"(?=[.!?。！？ \t\n<\"])"  # only a shortcut: most characters start no break
    r"(?:[.!?](?=\s|[A-Z]{2}|[A-Z][a-z]{1,20}\s)|[。！？]|(?<![:,\s])[ \t]{0,8}\n(?!\s{0,16}[a-z])"
    r"|</?(?:p|div|li|br|h\d|td)\b[^<>]{0,200}>"
    r"|\"[}\]]{0,4},\s{0,40}[{\[]{0,4}\"\w{1,40}\":)"
)
_PLAIN_BREAK = r"\n\s*+|(?<=[.!?])\s++|(?<=[\u3002\uff01\uff1f])"
# Inside a JSON string. Other escapes are skipped, so that `\\n` is not taken for a line break.
_JSON_BREAK = r"\\n|(?<=[.!?]) ++|(?<=[\u3002\uff01\uff1f])|(?P<skip>\\.)"
_JSON_STRING = r'(?s)"((?>[^"\\]++|\\.)*+)"(\s*+:)?'


def sentence_spans(
    text: str, breaks: str, within: Span | None = None, *, protected: Container[int] = ()
) -> Iterator[Span]:
    """The spans of `text`, or of its part `within`, between matches of the pattern `breaks`.

    A match is ignored if it starts at a `protected` offset or is the pattern's group `skip`.
    Spans may be empty.
    """
    start, end = within or (0, len(text))
    for found in re.compile(breaks).finditer(text, start, end):
        if found.lastgroup != "skip" and found.start() not in protected:
            yield start, found.start()
            start = found.end()
    yield start, end


def removable_sentences(text: str, keep_whole: Iterable[Span] = ()) -> list[Span]:
    """The sentences of `text` that hold a letter or a digit. None ends inside `keep_whole`.

    If `text` is JSON, they lie within its string values, so it stays JSON when any is removed.
    """
    if _is_json(text):
        parts = [found.span(1) for found in re.finditer(_JSON_STRING, text) if not found[2]]
        breaks = _JSON_BREAK
    else:
        parts, breaks = [(0, len(text))], _PLAIN_BREAK
    protected = {offset for span in keep_whole for offset in range(*span)}
    return [
        (start, end)
        for part in parts
        for start, end in sentence_spans(text, breaks, part, protected=protected)
        if any(map(str.isalnum, text[start:end]))
    ]


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
