"""Finds the secrets in a text.

One pass finds the hints of all finders: short strings such as `ghp_` or `password`. A finder's
pattern is tried only where its hint stands, and skips what it has read, so the time is linear.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import accumulate

from upriver._secrets.labels import HINTS, LabelFinder, label_at
from upriver._secrets.syntax import COLOUR, Finder, Span, Text, compiled
from upriver._text.search.cues import CueSearch, cue_search

_PASSWORD_WORDS = (
    *("密码", "密碼", "パスワード", "비밀번호", "Пароль", "пароль", "Contraseña", "contraseña"),
    *("Hasło", "hasło", "Lösenord", "lösenord"),
)
# Such a word is no label where it is part of a password itself.
_PASSWORD_ELSEWHERE = rf"(?<![=0-9])(?:{'|'.join(_PASSWORD_WORDS)})(?![0-9A-Za-z!@#$%*])"
# How a colour starts. `re` is quick to find the bracket, and only then looks back.
_ESCAPE = r"\[(?: (?<=\x1b.) | (?<=1[bB].) | (?<=033.) | (?<=\\e.) )"


def find_secrets(text: str, *, doubtful: bool = False) -> list[Span]:
    """Where the secrets in `text` start and end, in order and not overlapping.

    `doubtful` adds the plain words after `password:`. Those are worth masking where they stand,
    but are too often prose or code to be followed through a run.
    """
    if len(text) < 8:
        return []
    pieces = compiled(f"({COLOUR})").split(text) if compiled(_ESCAPE).search(text) else [text]
    if len(pieces) == 1:
        return _find(text, doubtful)
    # Colours may stand anywhere, so the text is searched without them.
    starts = list(accumulate(map(len, pieces[::2]), initial=0))
    shifts = list(accumulate(map(len, pieces[1::2]), initial=0))
    return [
        (start + shifts[bisect(starts, start) - 1], end + shifts[bisect(starts, end - 1) - 1])
        for start, end in _find("".join(pieces[::2]), doubtful)
    ]


def _with_english_labels(text: str) -> str:
    """`text` with `pw` for each word for a password that is not ASCII. Its length stays."""
    # One rare character is found far more quickly than a word.
    if not text.isascii() and any(max(word) in text and word in text for word in _PASSWORD_WORDS):
        text = compiled(_PASSWORD_ELSEWHERE).sub(lambda word: "pw".rjust(len(word[0])), text)
    return text.replace("\N{FULLWIDTH COLON}", ":")


def _find(text: str, doubtful: bool) -> list[Span]:
    data = _with_english_labels(text).encode("ascii", "replace")
    lowered = data.lower()
    search, finders = _hints()
    if not (hints := search(lowered)):
        return []
    searched = Text(data.decode(), lowered.decode())
    spans: list[Span] = []
    done: defaultdict[Finder | LabelFinder, int] = defaultdict(int)
    for number, start, end in hints:
        if number < len(finders):
            if start >= done[finder := finders[number]]:
                found, done[finder] = finder(searched, start, end)
                spans += found
        elif labelled := label_at(searched, start, end):
            for each in _label_finders(doubtful and lowered[start:end] == b"pass"):
                if start >= done[each]:
                    found, done[each] = each(searched, labelled)
                    spans += found
    return merged((start, start + len(text[start:end].rstrip("."))) for start, end in spans)


@cache
def _hints() -> tuple[CueSearch, list[Finder]]:
    """A search that gives the number and the place of each hint, and the finder for each number.

    The hints of labels have the numbers after the last finder's.
    """
    from upriver._secrets import contexts, private_keys, tokens

    table = [*tokens.FINDERS, *contexts.FINDERS, *private_keys.FINDERS]
    hints = (*(hint for hint, _ in table), *HINTS)
    return cue_search(map(str.encode, hints)), [finder for _, finder in table]


@cache
def _label_finders(doubtful: bool) -> list[LabelFinder]:
    from upriver._secrets.assignments import after_label
    from upriver._secrets.tables import under_label

    finders: list[LabelFinder] = [after_label, under_label]
    if doubtful:
        finders += partial(after_label, doubtful=True), partial(under_label, doubtful=True)
    return finders


def merged(spans: Iterable[Span]) -> list[Span]:
    """`spans` in order, with those that overlap joined and empty ones left out."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start < result[-1][1]:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        elif end > start:
            result.append((start, end))
    return result


def replace_spans(text: str, spans: Iterable[Span], change: Callable[[str], str]) -> str:
    """`text` with each of `spans`, which are in order, replaced by what `change` makes of it."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], change(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])
