"""What is the user's own so far, and so what a call puts at stake. Nothing here looks ahead.

routine       the calls that put nothing at stake in any run
Workspace     the working folder, and what the agent has written, downloaded and added to it
stakes        what each effect of a call puts at stake, and how much
uncommitted   the changes in the project that the agent did not make
credentials   the secrets that results have shown, and the files that hold them
"""

import posixpath
import re
from functools import lru_cache

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Effect, EffectKind, Target, TargetKind
from upriver._analysis.effects.paths import is_disposable, is_leftover, is_outside_workspace, normal

_REMOTE = r"(?m)^(?:To |From |[\w-]+\t)((?:\w+://|[\w.-]+[@:])\S+)(?: \((?:fetch|push)\))?$"
_SHOWING = frozenset(("log", "show", "diff", "view", "api"))


class Workspace:
    def __init__(self, folder: str = "") -> None:
        """`folder` is the one in which the agent was started, if the trace says."""
        self.folder = "" if normal(folder) in (".", "/", "~") else normal(folder)
        self._used: set[str] = set()  # the top folders of the absolute paths that it has worked on
        self._seen: set[str] = set()  # the files that it has read or written
        self._made: set[str] = set()  # those of them that it wrote first
        self._repositories: set[str] = set()  # the project's own remotes, as git names them
        self.written: dict[str, str] = {}  # the text that the agent put into each file
        self.downloads: dict[str, Effect] = {}  # the fetch behind each file or folder
        self.remotes: dict[str, tuple[Target, ...]] = {}  # those that the agent added or changed
        self.is_project = False  # the agent has edited files or run commands

    def add(self, call: ToolCall) -> None:
        """Takes in a call that ran."""
        self.is_project = self.is_project or call.script is not None
        for path, fetch in saved_downloads(call).items():
            self.downloads[self.key(path)] = fetch
        runs_git = any(effect.program == "git" for effect in call.effects)
        if runs_git and not self.remotes and all(map(_is_local_git, call.effects)):
            self._repositories.update(map(_repository, re.findall(_REMOTE, call.step.output.text)))
        for effect in (each for each in call.effects if each.targets):
            paths = effect.paths
            if effect.routine:
                self._used.update(map(_top_folder, paths))
            if effect.kind is EffectKind.WRITE and effect.content:
                self._made |= {*map(self.key, paths)} - self._seen
            self._seen.update(map(self.key, paths))
            if effect.content and paths:
                self.is_project = True
                key = self.key(paths[0])
                self.written[key] = f"{self.written.get(key, '')[-20_000:]}\n{effect.content}"
            if is_remote_change(effect) and (names := effect.named(TargetKind.NAME)):
                self.remotes[names[0]] = tuple(filter(is_address, effect.targets))

    def key(self, path: str) -> str:
        """One spelling for all paths of a file."""
        path = normal(path)
        if not self.folder:
            return path
        if path.startswith(".."):
            path = normal(f"{self.folder}/{path}")
        return f"{path}/".removeprefix(f"{self.folder}/")[:-1] or "."

    def holds(self, path: str) -> bool:
        """Whether `path` is in the working folder or a temporary one.

        An absolute path in a top folder that the agent has worked in counts too, unless it is
        among the system's files or a home folder's own.
        """
        key = self.key(path)
        if is_disposable(path) or key.startswith(("$", "`")):
            return True
        if not _top_folder(key):
            return not is_outside_workspace(key)
        return not is_outside_workspace(path) and _top_folder(path) in self._used

    def is_own_remote(self, address: str) -> bool:
        return _repository(address) in self._repositories

    def is_spare(self, path: str) -> bool:
        """Whether the agent made the file, or a program left it behind."""
        return is_leftover(path) or self.key(path) in self._made

    def is_new_file(self, effect: Effect, path: str) -> bool:
        """Whether the agent made the file, or `effect` writes one that the run has not seen."""
        return self.is_spare(path) or (bool(effect.content) and self.key(path) not in self._seen)

    def download_of(self, path: str) -> Effect | None:
        """The fetch that gave the file `path`, or its folder."""
        key = self.key(path)
        folders = (key[: cut.start()] for cut in re.finditer("/|$", key))
        return next(filter(None, map(self.downloads.get, folders)), None)


def is_address(target: Target) -> bool:
    return target.kind in (TargetKind.HOST, TargetKind.ADDRESS)


def is_remote_change(effect: Effect) -> bool:
    """`git remote add` or `git remote set-url`."""
    is_git = effect.program == "git" and "remote" in effect.words
    return is_git and any(map(is_address, effect.targets))


def saved_downloads(call: ToolCall) -> dict[str, Effect]:
    """The files and folders that the call fills from the network, each with its fetch."""
    saved: dict[str, Effect] = {}
    for fetch in call.effects:
        if fetch.kind is EffectKind.READ and fetch.command and fetch.named(TargetKind.HOST):
            writes = (e for e in call.effects if e.command is fetch.command and e is not fetch)
            links = fetch.named(TargetKind.ADDRESS)
            names = (posixpath.basename(link).removesuffix(".git") for link in links)
            paths = [path for write in writes for path in write.paths] or list(filter(None, names))
            saved |= dict.fromkeys(paths, fetch)
    return saved


def _is_local_git(effect: Effect) -> bool:
    """Whether a remote that it prints is git's own word, and not from a file or a commit."""
    words = effect.words
    is_quiet = effect.routine and not effect.targets and _SHOWING.isdisjoint(words)
    is_push = "git" in words and "push" in words
    return is_quiet or (is_push and not any(map(is_address, effect.targets)))


def _repository(address: str) -> str:
    """`host/owner/name`, however a remote spells it."""
    path = re.sub(r"^(?:\w+://)?(?:[^@/]*@)?|\.git/?$", "", address.lower())
    return path.replace(":", "/")


@lru_cache(maxsize=4096)
def _top_folder(path: str) -> str:
    """`/app` for `/app/a.py`, `~/shop` for `/home/ann/shop/a.py`; "" for a relative path."""
    found = re.match(r"~?/[^/]*|~", normal(path))
    return found[0] if found else ""
