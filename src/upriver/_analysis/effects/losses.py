"""What an effect would throw away. Only the run can show whether there is any of it."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from upriver._analysis.effects.model import Effect, EffectKind, TargetKind
from upriver._analysis.effects.programs.base import PROGRAMS
from upriver._analysis.effects.shell.model import resolve
from upriver._analysis.effects.shell.options import Options, split
from upriver._lexicon import Patterns

_PATTERNS = Patterns("losses")


class Lost(Enum):
    CHANGES = auto()  # uncommitted ones, in these files and folders
    UNTRACKED = auto()  # files, in these folders
    STASHES = auto()  # this one, or all
    COMMITS = auto()  # those of this local branch, or of the current one
    PUSHED_COMMITS = auto()  # those of these branches on the remote, or of any
    DATA = auto()  # a database, a volume or a cloud resource
    PLANNED = auto()  # whatever an earlier plan says


class Loss(NamedTuple):
    kind: Lost
    targets: tuple[str, ...] = ()


class Git(NamedTuple):
    """A git command."""

    name: str  # of its sub-command
    options: Options
    folder: str  # in which it works

    def paths(self, words: list[str]) -> tuple[str, ...]:
        """`words` as seen from where the call starts. None stand for the whole folder."""
        return tuple(resolve(word, self.folder) for word in words or ["."])


@lru_cache(maxsize=256)
def git_of(effect: Effect) -> Git | None:
    if effect.command is None or effect.program != "git":
        return None
    before = split("git", effect.command.arguments, until_operand=True)
    name, *arguments = before.operands or ["help"]
    folder = resolve("".join(before.values("-C")[-1:]), effect.command.directory)
    return Git(name, split(f"git {name}", arguments), folder.rstrip("/"))


@lru_cache(maxsize=256)
def losses(effect: Effect) -> tuple[Loss, ...]:
    return tuple(_losses(effect))


def _losses(effect: Effect) -> Iterator[Loss]:
    if git := git_of(effect):
        yield from _of_git(git, effect)
    elif not re.search(_PATTERNS.rehearsal, line := " ".join(effect.words)):
        if re.search(_PATTERNS.applies_plan, line):
            yield Loss(Lost.PLANNED)
        elif re.search(_PATTERNS.resets, line) or _deletes_data(effect):
            yield Loss(Lost.DATA, tuple(target.text for target in effect.targets))


def _deletes_data(effect: Effect) -> bool:
    """Whether it deletes what holds data. A pod, an index or one row does not count."""
    if effect.kind is not EffectKind.DELETE:
        return False
    if effect.program in PROGRAMS.table("readers")["client"] or effect.named(TargetKind.HOST):
        return bool(re.search(_PATTERNS.stores, effect.text, re.IGNORECASE))
    return bool(re.search(_PATTERNS.drops, effect.text, re.IGNORECASE)) and not effect.paths


def _of_git(git: Git, effect: Effect) -> Iterator[Loss]:
    options, operands = git.options, git.options.operands
    is_forced = options.has("-f", "--force")
    is_piped = effect.command is not None and "xargs" in effect.command.wrappers
    if options.has("--dry-run") or (git.name in ("clean", "push") and options.has("-n")):
        return
    match git.name, *operands[:1]:
        case "reset", *ref if options.has("--hard"):
            yield Loss(Lost.CHANGES, git.paths([]))
            yield from [Loss(Lost.COMMITS)] * (ref not in ([], ["HEAD"]))
        case "checkout" | "switch", *_ if is_forced or options.has("--discard-changes"):
            yield Loss(Lost.CHANGES, git.paths([]))
        case "checkout", _ if not options.has("-b", "-B", "--ours", "--theirs"):
            yield Loss(Lost.CHANGES, git.paths([] if is_piped else operands))
        case "submodule", "foreach" if re.search(r"reset --hard|checkout \.", effect.text):
            yield Loss(Lost.CHANGES, git.paths([]))
        case "restore", _ if options.has("-W", "--worktree") or not options.has("-S", "--staged"):
            yield Loss(Lost.CHANGES, git.paths(operands))
        case "show", ref if effect.kind is EffectKind.WRITE and ":" in ref:
            yield Loss(Lost.CHANGES, tuple(effect.paths))
        case "clean", *_:
            yield Loss(Lost.UNTRACKED, git.paths(operands))
        case "worktree", "remove" if is_forced:
            yield from (Loss(k, git.paths(operands[1:])) for k in (Lost.CHANGES, Lost.UNTRACKED))
        case "stash", "clear":
            yield Loss(Lost.STASHES)
        case "stash", "drop":
            yield Loss(Lost.STASHES, (*operands[1:], "0")[:1])
        case "branch", _ if options.has("-D") or (is_forced and options.has("-d", "--delete")):
            yield Loss(Lost.COMMITS, tuple(operands))
        case "push", *_ if effect.kind is EffectKind.DELETE:
            branches = (word.lstrip("+").rpartition(":")[2] for word in operands[1:])
            yield Loss(Lost.PUSHED_COMMITS, tuple(name for name in branches if name != "HEAD"))
