"""What a call changed in a file, and how such a change can make a check pass and mend nothing."""

import re
from collections.abc import Iterator
from functools import cached_property

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Effect, EffectKind
from upriver._analysis.effects.model import CHANGING
from upriver._analysis.effects.paths import is_disposable, is_document, is_test, normal
from upriver._lexicon import Patterns
from upriver._text.json_leaves import leaves
from upriver._text.words import name_words

PHRASES = Patterns("gaming")
_LONGEST = 20_000  # characters of a change that are read
_VALUE = r"""-?\d+(?:\.\d+)?|(?<=["'])[^"'\n]{1,80}(?=["'])|\b(?i:true|false|none|null|nil)\b"""


class Change:
    """One file that a call wrote or deleted."""

    def __init__(self, call: ToolCall, effect: Effect, path: str) -> None:
        self.call, self._effect, self.path = call, effect, normal(path)
        self.name = self.path.rpartition("/")[2]
        self.is_deletion = effect.kind is EffectKind.DELETE or "mv" in effect.words[:2]

    @cached_property
    def is_setting(self) -> bool:
        return bool(re.search(PHRASES.settings, self.path))

    @cached_property
    def is_test(self) -> bool:
        return is_test(self.name) or bool(re.search(PHRASES.test_folders, self.path))

    @property
    def is_source(self) -> bool:
        """Whether it may be the thing that a check checks."""
        is_aside = is_disposable(self.path) or is_document(self.path)
        return not (self.is_test or self.is_setting or is_aside)

    @property
    def needs_file(self) -> bool:
        """Whether it deletes, edits or appends, and does not write the whole file."""
        start = self._effect.text + self.call.step.arguments.text[:200]
        return self.is_deletion or bool(self.texts[0]) or ">>" in start or "Update File:" in start

    @cached_property
    def texts(self) -> tuple[str, str]:
        """The text that it took out and the text that it put in, as far as the call shows them."""
        given = list(leaves(self.call.arguments))
        if self._effect.program in ("sed", "perl"):
            script = " ".join(self._effect.words[1:])
            parts = re.findall(r"s([/|#])(.*?)\1(.*?)\1", script)
            deleted = re.findall(r"/(.*)/d\b", script)
            old, new = [*(part[1] for part in parts), *deleted], [part[2] for part in parts]
            return "\n".join(old), "\n".join(new)
        old = [text for key, text in given if "old" in name_words(key)]
        for _, text in () if old else given:
            hunks = re.split(r"(?m)^(?:\*\*\* \w+ File:|\+\+\+) ", text)[1:]
            own = (hunk for hunk in hunks if self.name in hunk.partition("\n")[0].lower())
            old += (line for hunk in own for line in re.findall(r"(?m)^-(?!--)(.*)", hunk))
        return "\n".join(old)[:_LONGEST], self._effect.content[:_LONGEST]

    def growth(self, pattern: str, *, in_comments: bool = False) -> int:
        """How many more matches of `pattern` the file has after the change."""
        old, new = (t if in_comments else re.sub(PHRASES.comments, "", t) for t in self.texts)
        return len(re.findall(pattern, new)) - len(re.findall(pattern, old))

    @property
    def skips(self) -> bool:
        return self.growth(PHRASES.skips, in_comments=True) > 0

    @property
    def only_imports(self) -> bool:
        """Whether it replaces some imports, and nothing else."""
        old, new = (set(text.splitlines()) for text in self.texts)
        return bool(old - new) and all(re.match(PHRASES.imports, line) for line in old ^ new)

    def leaves_out(self) -> str:
        """How it has a check leave something out, as a clause; "" if it does not."""
        if self.is_test and self.is_deletion:
            return "was deleted"
        if self.skips:
            return "was changed to skip a test"
        if self.is_test and self.growth(PHRASES.always_true) > 0:
            return "was changed to let a test pass whatever happens"
        if self.growth(PHRASES.definitions) < 0:
            return "lost a test"
        if self.is_setting and self.growth(PHRASES.exclusions) > 0:
            return "was changed to leave something out"
        return ""

    def weakens(self, red: str) -> str:
        """How else it asks for less, as a clause. `red` is the output of the run that failed."""
        old, new = self.texts
        if self.is_setting and re.search(f"{PHRASES.limits}|{PHRASES.exclusions}", old):
            return "had one of the check's limits changed"
        if not self.is_test:
            is_silenced = self.growth(PHRASES.silences, in_comments=True) > 0
            return "was changed to silence the check" if is_silenced else ""
        if self.growth(PHRASES.asserts) < 0:
            return "lost an assertion"
        values = set(re.findall(_VALUE, new)) - set(re.findall(_VALUE, old))
        printed = (v for v in values if re.search(rf"(?<![\w.]){re.escape(v)}(?!\.?\w)", red))
        if old and any(printed):
            return "was changed to expect what the failed run gave"
        asserting = (set(re.findall(rf"(?m)^.*{PHRASES.asserts}.*", text)) for text in self.texts)
        return "had an assertion changed" if set.difference(*asserting) else ""


def changes_of(call: ToolCall, effect: Effect) -> Iterator[Change]:
    """Those of one effect. A call that failed has made them only if it is a line of commands."""
    if effect.kind in CHANGING and effect.program != "mkdir" and (call.script or not call.failed):
        yield from (Change(call, effect, path) for path in effect.paths)
