"""Errors that the user can put right, as opposed to bugs in Upriver."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UpriverError(Exception):
    """An error that the user can put right: its cause, its file and place, and the remedy."""

    def __init__(self, cause: str, *, file: str = "", place: str = "", remedy: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file
        self.place = place
        self.remedy = remedy

    @property
    def detail(self) -> str:
        """The message without the file's name."""
        text = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{text}; {self.remedy}" if self.remedy else text

    def __str__(self) -> str:
        return f"{self.file}: {self.detail}" if self.file else self.detail


class UsageError(UpriverError):
    """Arguments that make no sense together."""


class InputError(UpriverError):
    """A file that cannot be read as what it should be."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A remedy for a misspelt name: the nearest known one, or else all of them."""
    from difflib import get_close_matches

    names = sorted(known)
    nearest = get_close_matches(word, names, n=1, cutoff=0.5)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wraps the imports of an optional dependency, and says how to install a missing one."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{purpose} needs the '{extra}' extra ({error.name} is missing)",
            remedy=f"install it with: {_install_command(extra)}",
        ) from error


def _install_command(extra: str) -> str:
    """The pip command for `extra`, with the path or URL that Upriver was installed from.

    The package is on no public index, so its name alone would not work.
    """
    import json
    import shlex
    from importlib import metadata

    try:
        origin = json.loads(metadata.distribution("upriver").read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return f"pip install '.[{extra}]' (in Upriver's checkout)"
    url = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"pip install {shlex.quote(f'upriver[{extra}] @ {url}')}"
