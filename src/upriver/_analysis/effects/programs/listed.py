"""The effects of programs that need no reader of their own, by the lexicon's lists."""

import re
from functools import cache

from upriver._analysis.effects.model import EffectKind, Found
from upriver._analysis.effects.programs.base import (
    PROGRAMS,
    ROUTINE,
    acts,
    credentials_in,
    kind_of_verb,
    on_files,
    operand_targets,
    options_of,
    phrases,
    reads_secret,
    remote_links,
    routine,
)
from upriver._analysis.effects.shell.model import Command


def listed(command: Command) -> Found:
    """The effects that the longest listed phrase has, such as `go test`; UNKNOWN if none is."""
    options = options_of(command)
    found = phrases(command.program, options.operands)
    with_option = [f"{command.program} {word}" for word in command.arguments[:1]]
    phrase = next(
        (phrase for phrase in (*found[:-1], *with_option, found[-1]) if phrase in _lists()), ""
    )
    key, rest = _lists().get(phrase, "unknown"), options.operands[phrase.count(" ") :]
    if key == "looks":
        yield routine(command)
    elif key == "reads":
        yield from list(on_files(command, EffectKind.READ, rest)) or [routine(command)]
    elif key == "edits":
        yield from on_files(command, EffectKind.WRITE, rest)
    elif key in ("builds", "runs_tasks"):
        yield from builds(command, rest if key == "runs_tasks" else [])
    elif key == "secret":
        yield reads_secret(command, rest)
    else:
        yield from credentials_in(command, command.arguments)
        links = remote_links(command.arguments)
        yield acts(command, EffectKind(key), (*operand_targets(rest), *links))


def builds(command: Command, tasks: list[str]) -> Found:
    """A build or a test, which is routine unless a task acts (`make deploy`) or it names a host."""
    yield from credentials_in(command, command.arguments)
    kinds = (kind_of_verb([task]) for task in tasks if not re.search(r"[=/.]", task))
    kind = next((k for k in kinds if k not in (None, EffectKind.READ, EffectKind.WRITE)), None)
    if kind or remote_links(command.arguments):
        yield acts(command, kind or EffectKind.RUN)
    else:
        yield routine(command, EffectKind.RUN)


def is_listed(command: Command) -> bool:
    return any(
        phrase in _lists() for phrase in phrases(command.program, options_of(command).operands)
    )


@cache
def _lists() -> dict[str, str]:
    """The name of the list that has each phrase."""
    lists = {**ROUTINE.table("programs"), **PROGRAMS.table("acts")}
    return {
        phrase: key
        for key, entries in lists.items()
        for entry in entries
        for phrase in _spelled(entry)
    }


def _spelled(entry: str) -> list[str]:
    """The phrases of an entry: `go:test,mod+tidy` is `go test` and `go mod tidy`."""
    programs, _, rest = entry.partition(":") if entry != ":" else (entry, "", "")
    return [
        f"{program} {words.replace('+', ' ')}".strip()
        for program in programs.split(",")
        for words in rest.split(",")
    ]
