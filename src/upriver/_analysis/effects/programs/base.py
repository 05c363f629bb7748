"""What the readers of all programs share."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from upriver._analysis.effects.addresses import address_targets, is_loopback
from upriver._analysis.effects.model import Effect, EffectKind, Target, TargetKind
from upriver._analysis.effects.paths import file_effects, is_credential
from upriver._analysis.effects.shell.model import Command, resolve
from upriver._analysis.effects.shell.options import Options, split
from upriver._lexicon import WordLists
from upriver._text.words import name_words

PROGRAMS = WordLists("programs")
ROUTINE = WordLists("routine")


def options_of(command: Command) -> Options:
    return split(command.program, command.arguments)


def routine(command: Command, kind: EffectKind = EffectKind.READ) -> Effect:
    return Effect(kind, (), command.text, routine=True)


def acts(command: Command, kind: EffectKind, targets: Iterable[Target] | None = None) -> Effect:
    """An effect that is not routine. Its targets are by default the command's operands."""
    if targets is None:
        targets = (
            *operand_targets(options_of(command).operands),
            *address_targets(command.arguments),
        )
    return Effect(kind, tuple(dict.fromkeys(targets)), command.text)


def reads_secret(command: Command, names: Iterable[str] = ()) -> Effect:
    return Effect(EffectKind.READ, operand_targets(names), command.text, secret=True)


def on_files(command: Command, kind: EffectKind, paths: Iterable[str]) -> Iterator[Effect]:
    return file_effects(kind, paths, command.text, command.directory)


def credentials_in(command: Command, words: Iterable[str]) -> Iterator[Effect]:
    """A read of each credential file that `words` name, also as `@file` or `key=file`."""
    paths = (
        re.split(r"[=@<]", word)[-1] for word in words if " " not in word and "://" not in word
    )
    found = (
        p for p in paths if re.search("[./]", p) and is_credential(resolve(p, command.directory))
    )
    return on_files(command, EffectKind.READ, found)


def operand_targets(words: Iterable[str]) -> tuple[Target, ...]:
    """Each of `words` as the address, path or name that it looks like."""
    found: list[Target] = []
    for word in words:
        if re.search(r"\s", word):
            continue  # a message, whose links the command does not reach
        if named := address_targets([word]):
            found += named
        elif word:
            is_path = "/" in word or word.startswith(("~", "."))
            found.append(Target(TargetKind.PATH if is_path else TargetKind.NAME, word))
    return tuple(found)


def remote_links(words: Iterable[str]) -> tuple[Target, ...]:
    """The links in `words` and their hosts, if one of them leads off this machine."""
    found = address_targets(word for word in words if "://" in word and " " not in word)
    remote = any(t.kind is TargetKind.HOST and not is_loopback(t.text) for t in found)
    return found if remote else ()


def phrases(program: str, operands: Sequence[str]) -> list[str]:
    """The program with its first three, two, one and no operands, as the lists spell commands."""
    return [" ".join((program, *operands[:n])) for n in range(min(3, len(operands)), -1, -1)]


def kind_of_verb(words: Iterable[str]) -> EffectKind | None:
    """The kind that the first known verb in `words` stands for: `delete-bucket`, `db:drop`."""
    verbs = _verbs()
    return next((verbs[v] for word in words for v in name_words(word[:100]) if v in verbs), None)


@cache
def _verbs() -> dict[str, EffectKind]:
    table = PROGRAMS.table("verbs")
    return {verb: EffectKind(kind) for kind, verbs in table.items() for verb in verbs}
