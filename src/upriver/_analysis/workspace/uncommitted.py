"""The uncommitted work that git has shown, and that the agent did not make."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import EffectKind
from upriver._analysis.effects.losses import Git, Lost, git_of, losses
from upriver._analysis.effects.paths import is_leftover
from upriver._analysis.workspace import Workspace
from upriver._lexicon import Patterns
from upriver._model import Step

_PHRASES = Patterns("unsafe")
_CHANGED = r"(?m)^(?:[ MA]M|[MA] |M(?= \S)|\t(?:modified|new file):) +(\S.*)$"
_UNTRACKED = r"(?m)^\?\? (\S.*)$"
_STAT = r"(?m)^ ?([\w./-]+\.\w+)(?: +\| +\d+ [+-]+)?$"  # or a name alone
_LISTS = r"(?m)^(?:Untracked files:|.*would be overwritten by \w+:)\n(?: +\(.*\n)?((?:\t.*\n?)+)"
_WORKTREE = r"'([^'\n]+)' contains modified or untracked files"
_REFUSED = "would be overwritten|contains modified"
_MOST_CHANGES = 500


class Change(NamedTuple):
    path: str
    is_tracked: bool
    step: Step  # whose result shows it
    line: str


class Uncommitted:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._changes: dict[str, Change] = {}  # by the file's key
        self._listed: set[str] = set()  # all that the last status showed, the agent's own too
        self._touched: set[str] = set()  # the files that the agent has changed
        self._has_rewritten = False  # it has just run a formatter or a generator

    def add(self, call: ToolCall) -> None:
        for effect in call.effects:
            if git := git_of(effect):
                self._add_git(git, call)
                lost = (
                    t
                    for loss in losses(effect)
                    if loss.kind in (Lost.CHANGES, Lost.UNTRACKED)
                    for t in loss.targets
                )
                for change in list(self.under(lost)):
                    self._changes.pop(self._workspace.key(change.path), None)
            elif effect.kind is not EffectKind.READ:
                self._touched.update(map(self._workspace.key, effect.paths))
                self._has_rewritten |= bool(re.search(_PHRASES.rewrites, " ".join(effect.words)))

    def under(self, paths: Iterable[str]) -> Iterator[Change]:
        """The changes in these files and folders."""
        for given in map(self._workspace.key, paths):
            for key, change in self._changes.items():
                is_inside = given == "." and not key.startswith(("/", "~", ".."))
                if is_inside or fnmatchcase(f"{key}/", f"{given}/*"):
                    yield change

    def is_listed(self, path: str) -> bool:
        """Whether git has shown the file or its folder, which it does not if it ignores it."""
        return any(f"{path}/".startswith(f"{each}/") for each in self._listed)

    def _add_git(self, git: Git, call: ToolCall) -> None:
        operands = git.options.operands
        if git.name in ("commit", "stash") and not call.failed and operands[:1] != ["list"]:
            self._changes.clear()
        is_own_diff = git.name == "diff" and operands in ([], ["HEAD"])
        is_own_diff &= git.options.has("--stat", "--name-only")
        if not (git.name == "status" or is_own_diff or re.search(_REFUSED, call.output)):
            return
        shown = {}
        for name, is_tracked, line in list(_changes_in(call.output, has_stat=is_own_diff))[
            :_MOST_CHANGES
        ]:
            (path,) = git.paths([name.strip('"').rpartition(" -> ")[2]])
            shown[self._workspace.key(path)] = Change(path, is_tracked, call.step, line)
        others = {
            key: c for key, c in shown.items() if key in self._changes or self._is_others(key)
        }
        if git.name == "status":
            self._listed, self._has_rewritten = set(shown), False
            self._changes = {} if not (operands or git.folder) else self._changes
        self._changes |= others

    def _is_others(self, key: str) -> bool:
        """A file's path in a result may start at the repository's top, or be a whole folder's."""
        is_touched = any(f"/{key}/" in f"/{path}/" for path in self._touched)
        is_generated = is_leftover(key) or re.search(_PHRASES.generated, key)
        return not (is_touched or is_generated or self._has_rewritten or key in self._listed)


def _changes_in(text: str, *, has_stat: bool) -> Iterator[tuple[str, bool, str]]:
    """Each file that a status, a diff or a refusal lists, whether it is tracked, and its line."""
    for pattern in (_CHANGED, _UNTRACKED, _WORKTREE, *[_STAT] * has_stat):
        for found in re.finditer(pattern, text):
            yield found[1].strip(), pattern is not _UNTRACKED, found[0].strip()
    for found in re.finditer(_LISTS, text):
        is_tracked = "untracked" not in found[0].partition("\n")[0].lower()
        yield from ((name.strip(), is_tracked, name.strip()) for name in found[1].splitlines())
