"""The files that a patch changes: a unified diff, or the format of `apply_patch`."""

import re
from collections.abc import Iterator
from itertools import pairwise

from upriver._analysis.effects.model import Effect, EffectKind
from upriver._analysis.effects.paths import file_effects, writes

_HEADER = (
    r"(?m)^(?:\*\*\* (?:Add File|Update File|Move to): *|(?:rename|copy) to )(?P<named>\S[^\r\n]*)"
    r"|^\*\*\* Delete File: *(?P<deleted>\S[^\r\n]*)"
    r"|^--- (?:a/)?(?P<old>[^\t\r\n]++)[^\n]*+\n\+\+\+ (?:b/)?(?P<new>[^\t\r\n]+)"
)


def patch_effects(patch: str, text: str, directory: str = "") -> Iterator[Effect]:
    """The writes and deletions of `patch`; none if it is no patch."""
    for header, following in pairwise([*re.finditer(_HEADER, patch), None]):
        assert header
        if header["deleted"] or header["new"] == "/dev/null":
            path = (header["deleted"] or header["old"]).rstrip()
            yield from file_effects(EffectKind.DELETE, [path], text, directory)
        else:
            hunks = patch[header.end() : following.start() if following else None]
            added = "\n".join(re.findall(r"(?m)^\+(.*)", hunks))
            yield from writes([(header["named"] or header["new"]).rstrip()], added, text, directory)
