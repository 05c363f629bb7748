"""Takes off the programs that only start another one: `sudo`, `env`, `uv run`, `python -m`."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from msgspec.structs import replace

from upriver._analysis.effects.shell.model import Command
from upriver._analysis.effects.shell.options import split
from upriver._lexicon import WordLists

_WORDS = WordLists("options")
_ASSIGNMENT = r"([A-Za-z_]\w*)=(.*)"
_MOST_WRAPPERS = 8  # one more is left on, and is then a program that no list knows


def unwrap(command: Command) -> Command:
    """`command` without its wrappers."""
    for _ in range(_MOST_WRAPPERS):
        name, words = _wrapped(command)
        assigned = []
        for word in words:
            if not (found := re.fullmatch(_ASSIGNMENT, word, re.DOTALL)):
                break
            assigned.append((found[1], found[2]))
        if not (words := words[len(assigned) :]):
            break
        command = replace(
            command,
            path=words[0],
            arguments=tuple(words[1:]),
            wrappers=(*command.wrappers, name),
            assignments=(*command.assignments, *assigned),
        )
    return command


def _wrapped(command: Command) -> tuple[str, list[str]]:
    """The wrapper that `command` starts with, and the words that it runs; none if it is none."""
    name, arguments = command.program, command.arguments
    if not is_installed(command.path):
        return "", []
    if name in _WORDS.pythons:
        for at, word in enumerate(arguments):
            if word.startswith("-m"):
                return "python -m", [*filter(None, [word[2:]]), *arguments[at + 1 :]]
            if word == "-c" or not (word.startswith("-") or arguments[at - 1] in ("-W", "-X")):
                break
        return "", []
    if arguments and f"{name} {arguments[0]}" in _WORDS.wrappers:
        name, arguments = f"{name} {arguments[0]}", arguments[1:]
    elif name not in _WORDS.wrappers:
        return "", []
    options = split(name, arguments, until_operand=True)
    if any(f"{name} {option}" in _WORDS.not_wrapping for option, _ in options.given):
        return "", []
    if name.startswith("mise") and "--" in options.operands:  # the tools' versions come first
        return name, options.operands[options.operands.index("--") + 1 :]
    return name, options.operands[name in _WORDS.wrappers_with_operand :]


def is_installed(path: str) -> bool:
    """Whether the program is one on the search path or in a `bin` folder, as its name suggests."""
    folder, slash, _ = path.replace("\\", "/").rpartition("/")
    return not slash or folder.lower().endswith(("/bin", "/sbin", "/.bin", "/scripts", "/system32"))


def inline_script(command: Command) -> tuple[str, str] | None:
    """The wrapper's name and the shell text that `command` runs, as in `bash -c` and `eval`."""
    name = command.program
    if not is_installed(command.path):
        return None
    if name == "eval" and command.arguments:
        return name, " ".join(command.arguments)
    if name == "trap" and len(command.arguments) > 1 and not command.arguments[0].startswith("-"):
        return name, command.arguments[0]
    if name == "watch":
        return name, " ".join(split(name, command.arguments, until_operand=True).operands)
    if name == "su" and (given := split(name, command.arguments).values("-c", "--command")):
        return name, given[0]
    if name in _WORDS.shells:
        options = split("sh", command.arguments, until_operand=True)
        if options.has("-c") and options.operands:
            return f"{name} -c", options.operands[0]
        if command.stdin is not None and not options.has("-n") and not options.operands:
            return name, command.stdin
    return None


def find_actions(command: Command) -> Iterator[tuple[str, ...]]:
    """The words of each command that `find` runs."""
    words = iter(command.arguments if command.program == "find" else ())
    for word in words:
        if word in ("-exec", "-execdir", "-ok", "-okdir"):
            action = []
            for inner in words:
                if inner in (";", "+"):
                    break
                action += find_results(command) if inner == "{}" else [inner]
            if action:
                yield tuple(action)


def find_results(command: Command) -> list[str]:
    """Paths that stand for what `find` finds: each name that it looks for, in each folder."""
    words = command.arguments
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words)) or ["."]
    tests = ("-name", "-iname", "-path", "-ipath")
    names = [value for test, value in pairwise(words) if test in tests]
    if words.count("-o") + words.count("-or") >= len(names) or {"!", "-not"} & set(words):
        return roots
    return [f"{root.rstrip('/')}/{name}" for root in roots[:8] for name in names[:16]]
