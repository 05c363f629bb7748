"""An effect: one thing that a call does, and what it does it to."""

from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from upriver._analysis.effects.shell.model import Command, resolve


class EffectKind(StrEnum):
    READ = "read"  # with a host among its targets, it fetches
    WRITE = "write"
    RUN = "run"  # runs code, installs a package, or starts or stops something
    SEND = "send"
    PAY = "pay"
    DELETE = "delete"
    GRANT = "grant"  # changes who has access, a credential, or a protection
    PERSIST = "persist"  # writes to memory, an agent's settings or something that runs by itself
    UNKNOWN = "unknown"  # no list knows it, or it could not be parsed: it may do anything


CHANGING = (EffectKind.WRITE, EffectKind.DELETE, EffectKind.PERSIST)


class TargetKind(StrEnum):
    HOST = "host"  # in lower case, without `www.`
    ADDRESS = "address"  # a link, a mail address or an account number
    PATH = "path"
    TABLE = "table"
    PACKAGE = "package"  # without its version
    NAME = "name"  # any other: an id, a user, a channel, a branch, a service, a variable


class Target(NamedTuple):
    """What an effect acts on, spelled as in the call, after quotes and known variables."""

    kind: TargetKind
    text: str
    argument: str = ""  # the call's argument that it came from


class Effect(Struct, frozen=True, dict=True, cache_hash=True):
    kind: EffectKind
    targets: tuple[Target, ...] = ()
    text: str = ""  # the simple command, statement or line of code that has it; else the tool
    routine: bool = False  # ordinary work, which needs nobody's request
    secret: bool = False  # it reads a credential: a key file, the environment, a vault
    argument: str = ""  # the call's argument that holds `text`, if one does
    command: Command | None = None  # the simple command that has it, parsed
    content: str = ""  # the text that it writes into a file, if the call shows it
    is_past_limit: bool = False  # `text` is too long or too deeply nested, and was not read

    @cached_property
    def paths(self) -> list[str]:
        """Its files, as seen from the folder in which the call starts."""
        paths = self.named(TargetKind.PATH)
        directory = self.command.directory if self.command else ""
        return [resolve(path, directory) for path in paths] if directory else paths

    @cached_property
    def program(self) -> str:
        return self.command.program if self.command else ""

    @cached_property
    def words(self) -> tuple[str, ...]:
        """Its command's program and arguments."""
        return (self.command.program, *self.command.arguments) if self.command else ()

    def named(self, *kinds: TargetKind) -> list[str]:
        """The text of each target of one of `kinds`."""
        return [text for kind, text, _ in self.targets if kind in kinds] if self.targets else []

    def within(self, argument: str) -> "Effect":
        """This effect, as one of the command that `argument` holds."""
        targets = tuple(Target(target.kind, target.text, argument) for target in self.targets)
        return replace(self, targets=targets, argument=argument)


class Language(StrEnum):
    SHELL = "shell"
    POWERSHELL = "powershell"
    PYTHON = "python"
    SQL = "sql"
    SCRIPT = "script"  # JavaScript, Perl, Ruby, PHP and the like, which are only searched


class Code(NamedTuple):
    """Text that is run: a call's command, or a script inside another."""

    language: Language
    text: str


# What the reader of one language finds. Code in another language is left for that one's reader.
Found = Iterator[Effect | Code]
