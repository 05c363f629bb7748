"""A shell command line, as the simple commands that it runs."""

import re
from functools import cached_property, lru_cache
from typing import NamedTuple

from msgspec import Struct


class Redirect(NamedTuple):
    """A redirection to or from a file. `2>&1` and here-documents are none."""

    operator: str  # "<", ">", ">>", "&>" and so on, without a descriptor
    target: str


class Command(Struct, frozen=True, dict=True, cache_hash=True):
    """A simple command, without its wrappers. Quotes are removed and known variables filled in."""

    path: str = ""  # the program as written; "" if the command only assigns or redirects
    arguments: tuple[str, ...] = ()
    text: str = ""  # as written, with its redirections but without a here-document's body
    redirects: tuple[Redirect, ...] = ()
    stdin: str | None = None  # its here-document or here-string
    wrappers: tuple[str, ...] = ()  # the outermost first: "sudo", "uv run", "bash -c"
    assignments: tuple[tuple[str, str], ...] = ()  # of variables, before it or through `env`
    # What joins it to the command before: "|", "&&", "||", "&" or ";" (also for a new line).
    operator: str = ";"
    nested: bool = False  # in a substitution, a function's body or `find -exec`
    directory: str = ""  # where earlier `cd` commands led
    variables: tuple[str, ...] = ()  # the variables of unknown value that it uses
    computed: frozenset[str] = frozenset()  # its words that hold such a variable or a substitution

    @cached_property
    def program(self) -> str:
        """The program's name: `pytest` for `.venv/bin/pytest` and for `python -m pytest`."""
        return program_name(self.path)


class Script(NamedTuple):
    """The commands in order. A substitution's commands come before the command that holds it."""

    commands: tuple[Command, ...]
    complete: bool = True  # false if some part could not be parsed, or passed a limit
    is_past_limit: bool = False

    def pipelines(self) -> list[list[Command]]:
        """The commands that are not nested, grouped by pipeline."""
        found: list[list[Command]] = []
        for command in self.commands:
            if command.nested:
                continue
            if found and command.operator == "|":
                found[-1].append(command)
            else:
                found.append([command])
        return found

    def deciding(self) -> list[Command]:
        """The commands whose failure would have made the exit code non-zero, in order.

        In `make; cd t && pytest | tail` they are `cd` and `tail`. `set -e` and `set -o pipefail`
        add to them. A command before `||` is none, since the next one's code replaces its own.
        """
        found: list[Command] = []
        kept = 0  # under `set -e`, this many stay whatever follows
        errexit = pipefail = False
        for pipeline in self.pipelines():
            first = pipeline[0]
            if first.operator == ";" and errexit:
                kept = len(found)
            elif first.operator != "&&":
                del found[kept:]
            found += pipeline if pipefail else pipeline[-1:]
            if first.program == "set" and first.arguments:
                on = first.arguments[0].startswith("-")
                pipefail = on if "pipefail" in first.arguments else pipefail
                errexit = (
                    on if "e" in first.arguments[0] or "errexit" in first.arguments else errexit
                )
        return found


def resolve(path: str, directory: str) -> str:
    """`path` as seen from `directory`."""
    if not directory or re.match(r"[/~$%]|[A-Za-z]:[\\/]", path):
        return path
    return f"{directory}/{path}"


@lru_cache(maxsize=1024)
def program_name(path: str) -> str:
    """The name of the program at `path`, in lower case and without `.exe` or a version."""
    name = path.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")
    plain = name.rstrip("0123456789.")
    return plain if plain in ("python", "pypy", "pip", "ipython", "php", "ruby", "lua") else name
