"""Escapes untrusted text, so that a terminal or a CI runner shows it and does not obey it."""

import re

# Controls, line and paragraph separators, direction overrides, invisible tags, lone surrogates.
_UNSAFE = (
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)


def inert(text: str) -> str:
    """`text` as one line that neither a terminal nor a CI runner takes as a command."""
    if not text.isprintable():
        text = re.sub(_UNSAFE, lambda found: found[0].encode("unicode_escape").decode(), text)
    # GitHub's runner obeys `::` after leading blanks, and `##[` anywhere; Azure's obeys `##vso[`.
    if text.lstrip().startswith("::"):
        text = text.replace("::", ":\\:", 1)
    return text.replace("##[", "##\\[").replace("##vso[", "##vso\\[")


def defuse(json_text: str) -> str:
    """The same JSON, spelt so that a CI runner finds no command in it."""
    return json_text.replace("##[", "#\\u0023[").replace("##vso[", "#\\u0023vso[")


def shorten(text: str, limit: int) -> str:
    """`text` on one line with single spaces, cut to `limit` characters. Mask secrets first."""
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
