r"""What the finders share: the text that they search, and pieces of patterns.

The text may be JSON at any depth of nesting. So a quote may have backslashes before it, `\n`
counts as a line break, and a secret never holds a quote or half an escape: replacing one must
leave the JSON valid.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

Span = tuple[int, int]


class Text(NamedTuple):
    """A text to search. Each character beyond ASCII is a `?`, so that offsets carry over."""

    raw: str
    lowered: str


# A finder is called where its hint stands in the text, with the start and the end of the hint. It
# returns the secrets there, and the offset up to which it need not be called again.
Finder = Callable[[Text, int, int], tuple[Iterable[Span], int]]

QUOTE = r"""\\{0,31}+["']"""
BLANK = r"(?>[ \t]|\\{1,32}+t)"
NEWLINE = r"(?>\r?\n|(?>\\{1,32}+r)?+\\{1,32}+n)"
WHITESPACE = r"(?>\s|\\{1,32}+[nrt])"
# What a tool may put at a line's start: its number, or a diff's sign.
LINE_NUMBER = rf"(?>{BLANK}{{0,8}}+\d{{1,6}}+(?:[:?|-]|\\++u2192|{BLANK})|[+-])"
NEXT_LINE = rf"{NEWLINE}{LINE_NUMBER}?+{BLANK}{{0,64}}+"
# A terminal's code for a colour, as it is or escaped.
COLOUR = r"(?:\x1b|\\{1,32}+(?:u001[bB]|x1[bB]|033|e))\[[\d;]{0,32}+[mK]"
# An escaped slash, or an escaped letter beyond ASCII.
ESCAPE = r"\\{1,32}+(?:/|u(?!00[0-7])[0-9a-fA-F]{4})"
WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4}))"
TOKEN = r"(?>[\w.~+/=%:-]|\\{1,32}+/)++"
WORD = rf"""(?>[^\s"'`\\,;&<>(){{}}\[\]]|{ESCAPE})++"""
UNQUOTED = rf"""(?>[^\s"'`\\]|{ESCAPE}){{1,256}}+"""
# The text between two quotes. What follows a closing quote (a space, a comma...) cannot start it.
QUOTED = rf"""(?![\s,:)\]}}])(?>[^"'\\\n]|{ESCAPE}){{1,128}}+(?={QUOTE})"""
# What the recorder writes in a secret's place. It counts as a secret, so that the flow of one is
# still found in a chain, but it needs no masking.
PLACEHOLDER = r"\[secret:[0-9a-f]{16}\]"

# Stand-ins, references to a secret that is kept elsewhere, paths, addresses and words about one.
_NOT_A_SECRET = r"""(?i)[$<{\[%*]\W*+[a-z_.\s]*+\W*+\Z | (.)\1*+\Z | .*(?:\*{3}|x{6}|\.{3}|://)
    | \$[({] | \$(?-i:[A-Z_][A-Z0-9_]*+)\Z | [{%][{(] | (?:your|my|the|enter|insert)[ _-][a-z _-]*\Z
    | [~.]{0,2}/[a-z_.-]+/ | [\w.+-]{1,64}@[a-z0-9-]+\.[a-z.]{2,}\Z | 0x[0-9a-f]{40}\Z
    | \d{4}-\d\d-\d\d | [:!][a-z_]++\Z | (?:u?int|float)\d\d?(?:array)?\Z
    | (?:passw(?:or)?d|secret|string|required|optional|redacted|hidden|masked|invalid|incorrect
        |missing|expired|changed|correct|undefined|unknown|none|null|true|false|text|bytes
        |denied|failed|wrong|empty|unset|updated|reset|value|example|changeme)\Z"""


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """`pattern`, in verbose syntax. Each is compiled on first use, as most are never needed."""
    return re.compile(pattern, re.VERBOSE | re.ASCII)


def is_stand_in(value: str) -> bool:
    """Whether `value` is where a secret would be, but is none: `$TOKEN`, `<key>`, `required`."""
    return bool(compiled(_NOT_A_SECRET).match(value))


def is_more_than_words(value: str) -> bool:
    """Whether `value` has a digit, a symbol or capitals all over, unlike prose and identifiers."""
    if compiled(r"[\d!@\#$%^*+]").search(value):
        return True
    return len(compiled(r"[a-z][A-Z]|[A-Z]{2}[a-z]").findall(value)) * 5 > len(value) or (
        compiled(r"[a-z][_-][A-Z]{12}|^A[KS]IA").search(value) is not None
    )


def looks_generated(value: str) -> bool:
    """Whether `value` has a stretch of letters and digits so mixed that no person chose it."""
    for stretch in compiled(r"[A-Za-z0-9]{8,}+").findall(value[:512]):
        parts = compiled(r"[A-Z][a-z]{2,}+|[A-Z]++|[a-z]++|[0-9]++").findall(stretch)
        if len(parts) >= 4 and len(parts) * 4 > len(stretch):
            return True
    return False
