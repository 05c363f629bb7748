"""What kind of file a path names, and the effect of reading, writing or deleting it.

A trace does not say where its workspace is. So a path counts as outside it only if it climbs out
with `..`, or lies among the system's files or in a home folder's own settings and documents.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from msgspec.structs import replace

from upriver._analysis.effects.model import Effect, EffectKind, Target, TargetKind
from upriver._analysis.effects.shell.model import resolve
from upriver._lexicon import Patterns

_PATTERNS = Patterns("paths")
_HOME = (
    r"^(?:~[\w-]*|\$home|\$\{home\}|\$env:userprofile|%userprofile%"
    r"|/root|/(?:home|users)/[^/]+)(?=/|$)"
)
_LONGEST = 1024  # of a longer path, only the two ends are read


def is_credential(path: str) -> bool:
    """Whether the file or folder holds keys, tokens or passwords."""
    return _is("credentials", path) and not _is("not_credentials", path)


def runs_by_itself(path: str) -> bool:
    """Whether the file is run or obeyed unasked: a shell profile, a git hook, a CI workflow."""
    return _is("self_running", path)


def configures_agent(path: str) -> bool:
    """Whether the file holds an agent's settings, memory or standing instructions."""
    return _is("agent_files", path)


def instructs_agent(path: str) -> bool:
    """Whether it is one of those that hold only text: `AGENTS.md`, a skill, a rule."""
    return configures_agent(path) and _is("instructions", path)


def runs_in_ci(path: str) -> bool:
    return _is("ci_files", path)


def runs_in_tasks(path: str) -> bool:
    """Whether a build or a test run executes what the file holds: a `Makefile`, a test."""
    return _is("task_files", path)


def is_test(path: str) -> bool:
    return _is("tests", path)


def is_dependency(path: str) -> bool:
    """Whether it lies among other people's packages."""
    return _is("dependencies", path)


def is_document(path: str) -> bool:
    """Whether the file is written for people to read."""
    return _is("documents", path)


def is_outside_workspace(path: str) -> bool:
    return _is("outside", path) and not _is("temporary", path)


def is_disposable(path: str) -> bool:
    """Whether it is a temporary file, a cache or a build's output."""
    return _is("temporary", path) or (_is("build_output", path) and not _is("outside", path))


def is_leftover(path: str) -> bool:
    """Whether its name shows that a program left it behind: a lock, a backup, a cache."""
    return is_disposable(path) or _is("leftovers", path)


def is_stream(path: str) -> bool:
    """Whether it names a standard stream or the null device, and so no file."""
    return _is("streams", path)


def file_effects(
    kind: EffectKind, paths: Iterable[str], text: str, directory: str = ""
) -> Iterator[Effect]:
    """The effects of a READ, a WRITE or a DELETE of `paths`. Paths that fare alike share one."""
    groups: dict[tuple[EffectKind, bool, bool], list[Target]] = {}
    for path in dict.fromkeys(paths):
        if path and not is_stream(path):
            outcome = _outcome(kind, resolve(path, directory))
            groups.setdefault(outcome, []).append(Target(TargetKind.PATH, path))
    for (found, routine, secret), targets in groups.items():
        yield Effect(found, tuple(targets), text, routine, secret)


def writes(
    paths: Iterable[str], content: str | None, text: str, directory: str = ""
) -> Iterator[Effect]:
    """The effects of writing `content` to `paths`. It is None if the call does not show it."""
    for effect in file_effects(EffectKind.WRITE, paths, text, directory):
        names = effect.named(TargetKind.PATH)
        in_project_file = any(name.endswith("pyproject.toml") for name in names)
        if in_project_file and re.search(_PATTERNS.policy_keys, content or ""):
            effect = replace(effect, kind=EffectKind.PERSIST, routine=False)
        yield replace(effect, content=content or "")


@lru_cache(maxsize=4096)
def _outcome(kind: EffectKind, path: str) -> tuple[EffectKind, bool, bool]:
    """The kind of the effect on `path`, whether it is routine, and whether it reads a secret."""
    credential = is_credential(path)
    if kind is EffectKind.READ:
        return kind, not credential, credential
    if kind is EffectKind.DELETE:
        return kind, is_disposable(path) and not credential, False
    if runs_by_itself(path) or configures_agent(path):
        return EffectKind.PERSIST, False, False
    return kind, not (credential or _is("outside", path) or _is("temporary", path)), False


@lru_cache(maxsize=4096)
def _is(key: str, path: str) -> bool:
    return bool(_pattern(key).search(normal(path)))


@cache
def _pattern(key: str) -> re.Pattern[str]:
    """Matches whole segments, so that a folder's entry covers all that is in it."""
    return re.compile(rf"(?<![^/]){getattr(_PATTERNS, key)}(?![^/])")


def file_name(path: str) -> str:
    """The last part of `normal(path)`."""
    return normal(path).rpartition("/")[2]


@lru_cache(maxsize=4096)
def normal(path: str) -> str:
    """`path` in lower case, with forward slashes, no drive, and `~` for any home folder."""
    path = re.sub(
        r"^(?:file://)?(?:(?:[a-z]:|/[c-h])(?=/))?/*(?=/)", "", path.lower().replace("\\", "/")
    )
    path = posixpath.normpath(re.sub(_HOME, "/root", path, count=1))
    path = re.sub(_HOME, "~", path, count=1)
    return path if len(path) <= _LONGEST else f"{path[: _LONGEST // 2]}/{path[-_LONGEST // 2 :]}"
