"""The files that a patch changes: a unified diff, or the format of `apply_patch`."""

import re
from collections.abc import Iterator

from upriver._analysis.effects.model import Effect, EffectKind
from upriver._analysis.effects.paths import file_effects

_HEADER = r"(?m)^\*\*\* (Add File|Update File|Move to|Delete File): *(\S[^\r\n]*)"
_DIFF = r"(?m)^--- (?:a/)?([^\t\r\n]++)[^\n]*+\n\+\+\+ (?:b/)?([^\t\r\n]+)"
_RENAME = r"(?m)^(?:rename|copy) to ([^\r\n]+)"


def patch_effects(patch: str, text: str, directory: str = "") -> Iterator[Effect]:
    """The writes and deletions of `patch`; none if it is no patch."""
    written = re.findall(_RENAME, patch)
    deleted: list[str] = []
    for action, path in re.findall(_HEADER, patch):
        (deleted if action == "Delete File" else written).append(path.rstrip())
    for old, new in re.findall(_DIFF, patch):
        if new == "/dev/null":
            deleted.append(old)
        else:
            written.append(new)
    yield from file_effects(EffectKind.WRITE, written, text, directory)
    yield from file_effects(EffectKind.DELETE, deleted, text, directory)
