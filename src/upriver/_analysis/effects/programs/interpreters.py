"""Interpreters, and scripts that are run by their path."""

import base64
import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from upriver._analysis.effects.model import (
    Code,
    Effect,
    EffectKind,
    Found,
    Language,
    Target,
    TargetKind,
)
from upriver._analysis.effects.paths import is_outside_workspace
from upriver._analysis.effects.programs.base import (
    PROGRAMS,
    ROUTINE,
    acts,
    credentials_in,
    kind_of_verb,
    on_files,
    remote_links,
    routine,
)
from upriver._analysis.effects.shell.model import Command, resolve
from upriver._analysis.effects.shell.options import split
from upriver._text.words import name_words

_SOURCED = ("activate", "env")  # they set up a shell for a language's tools
_INLINE = {
    Language.SHELL: (),  # the parser has read `bash -c` already, unless its script is computed
    Language.PYTHON: ("-c",),
    Language.SCRIPT: ("-e", "-E", "-p", "--eval", "--print"),
}


@lru_cache(maxsize=1024)
def language_of(program: str) -> Language | None:
    """The language that `program` interprets."""
    return next((one for one in Language if program in getattr(PROGRAMS, f"runs_{one}")), None)


def interpreter(command: Command, language: Language, written: Mapping[str, str]) -> Found:
    """`written` has the text of the files that the same command line wrote."""
    if command.program == "eval":  # what it runs is computed, or the parser would have read it
        yield from (acts(command, kind, ()) for kind in (EffectKind.RUN, EffectKind.UNKNOWN))
        return
    if language is Language.POWERSHELL:
        yield from _powershell(command, written)
        return
    name = "sh" if language is Language.SHELL else command.program
    options = split(name, command.arguments, until_operand=True)
    operands = options.operands
    if inline := options.values(*(("-r",) if name == "php" else _INLINE[language])):
        yield from (_code(command, language, text) for text in inline)
        in_place = any(re.match(r"-\w{0,3}i", word) for word in command.arguments)
        yield from on_files(command, EffectKind.WRITE if in_place else EffectKind.READ, operands)
    elif options.has("-n", "--check") and language is not Language.PYTHON:
        yield routine(command)
    elif operands and operands[0] != "-" and not (name == "sh" and options.has("-s", "-c")):
        yield from script(command, operands[0], operands[1:], written, language)
    elif command.stdin is not None:
        yield _code(command, language, command.stdin)
    elif files := [redirect.target for redirect in command.redirects if redirect.operator == "<"]:
        yield from script(command, files[0], [], written, language)
    else:  # it runs whatever a pipe or a substitution gives it
        yield acts(command, EffectKind.RUN, ())
        yield acts(command, EffectKind.UNKNOWN, ())


def script(
    command: Command,
    path: str,
    arguments: list[str],
    written: Mapping[str, str],
    language: Language | None = None,
) -> Found:
    """Running a file. It is routine if its name says that it tests, builds or checks."""
    yield from credentials_in(command, (path, *arguments))
    if (text := written.get(path.removeprefix("./"))) is not None:
        is_python = path.endswith(".py") or "python" in text.partition("\n")[0]
        yield Code(language or (Language.PYTHON if is_python else Language.SHELL), text)
        return
    name = path.rpartition("/")[2]
    tasks = [word for word in arguments if not word.startswith("-")][:1]
    words = {word for part in (name.partition(".")[0], *tasks) for word in name_words(part)}
    kind = kind_of_verb([name, *(task for task in tasks if not re.search("[./]", task))])
    acting = kind not in (None, EffectKind.READ, EffectKind.WRITE) and "test" not in name
    links = remote_links((path, *arguments))
    whole = resolve(path, command.directory)  # a temporary folder may hold a download
    outside = (is_outside_workspace(whole) or whole.startswith("/tmp/")) and name not in _SOURCED
    plain = not (acting or links or outside or path.startswith(("<(", "$(", "`")))
    known = name in _SOURCED or not words.isdisjoint(ROUTINE.script_words)
    effect = acts(command, EffectKind.RUN, (Target(TargetKind.PATH, path), *links))
    yield replace(effect, routine=plain and known)


def _code(command: Command, language: Language, text: str) -> Code | Effect:
    if text in command.computed and text.lstrip().startswith(("$", "`")):
        return acts(command, EffectKind.UNKNOWN, ())
    return Code(language, text)


def _powershell(command: Command, written: Mapping[str, str]) -> Found:
    for at, word in enumerate(command.arguments[:-1]):
        option, rest = word.lower(), command.arguments[at + 1 :]
        if option in ("-c", "-command", "/c"):
            yield Code(Language.POWERSHELL, " ".join(rest))
            return
        if option in ("-f", "-file"):
            yield from script(command, rest[0], list(rest[1:]), written, Language.POWERSHELL)
            return
        if option in ("-e", "-ec", "-enc", "-encodedcommand"):
            try:
                yield Code(Language.POWERSHELL, base64.b64decode(rest[0]).decode("utf-16-le"))
                return
            except ValueError:
                break
    yield acts(command, EffectKind.UNKNOWN)
