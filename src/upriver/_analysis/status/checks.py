"""Which checks a call runs (tests, a linter, a type check, a build), and how they went."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from upriver._analysis.effects.shell import Command
from upriver._analysis.status.defects import CheckKind, clip
from upriver._lexicon import Patterns, WordLists
from upriver._text.search.cues import CueSearch, cue_search
from upriver._text.words import name_words

_WORDS = WordLists("checks")
_PATTERNS = Patterns("checks")
_CONTROL = r"\x1b(?:\[[\d;]{0,20}[A-Za-z]|\(B)"  # sets a colour, or moves a terminal's cursor
_LETTERS = bytes(byte if bytes([byte]).isalpha() else ord(" ") for byte in range(256))
_LAST_LINES = 400  # of an output, searched for a summary
_LONGEST_LINE = 300


@cache
def _kinds_by_name() -> dict[str, CheckKind]:
    table = _WORDS.table("names")
    return {name: CheckKind[kind.upper()] for kind, names in table.items() for name in names}


def may_name_check(text: str) -> bool:
    """A quick test of the text of a command, which spares most commands the parser."""
    plain = text.replace("\\n", " ").replace("\\t", " ").encode(errors="replace")
    distinct = b" ".join(set(plain.translate(_LETTERS).split())).decode()
    return not _name_stems().isdisjoint(map(str.lower, re.findall(r"[A-Za-z][a-z]*", distinct)))


@cache
def _name_stems() -> frozenset[str]:
    last = ("fmt", "check", *(command.split()[-1].lstrip("-") for command in _WORDS.test_commands))
    return frozenset(
        name.rstrip("0123456789+") for name in (*_kinds_by_name(), *_WORDS.builders, *last)
    )


def check_of(command: Command) -> CheckKind | None:
    """The check that a simple command runs, by the name of its program, script or task."""
    program = command.program
    if not _WORDS.queries.isdisjoint(command.arguments):
        return None
    if program not in _WORDS.launchers:
        # `test` alone is the shell's own command, and `bin/test` is a script.
        formats = command.arguments[:1] == ("format",) or program in _WORDS.formatters
        formats = formats and "--check" not in command.arguments
        return None if command.path == "test" or formats else _kind_in(program)
    if any(f"{program} {argument}" in _WORDS.test_commands for argument in command.arguments):
        return CheckKind.TESTS
    if (program, *command.arguments[:1]) == ("cargo", "check"):
        return CheckKind.BUILD
    if command.arguments[:1] == ("fmt",) and "--check" in command.arguments:
        return CheckKind.LINT
    operands = []
    for argument in command.arguments:
        if argument in ("-c", "-e", "-") or argument in _WORDS.setup:
            return None
        if not argument.startswith("-"):
            operands.append(argument.rpartition("/")[2])
    named = next(filter(None, map(_kind_in, operands[:3])), None)
    return named or (CheckKind.BUILD if program in _WORDS.builders and not operands else None)


def _kind_in(name: str) -> CheckKind | None:
    kinds = _kinds_by_name()
    parts = (name, *name_words(name)) if len(name) < 80 else ()
    return next((kinds[part] for part in parts if part in kinds), None)


@lru_cache(maxsize=4096)
def check_of_tool(tool: str) -> CheckKind | None:
    """The check that a tool such as `run_tests` or `lint` stands for."""
    words = name_words(tool.rpartition("__")[2].replace("type_check", "typecheck"))
    name = [word for word in words if word not in _WORDS.tool_fillers]
    return _kinds_by_name().get(name[0]) if len(name) == 1 else None


def checks_of(tool: str, commands: Sequence[Command]) -> list[CheckKind]:
    """The checks that a call runs, in order."""
    return list(filter(None, map(check_of, commands) if commands else [check_of_tool(tool)]))


def without_controls(output: str) -> str:
    return re.sub(_CONTROL, "", output) if "\x1b" in output else output


def summaries(output: str, *, passed: bool) -> dict[CheckKind, tuple[int, str]]:
    """For each check, the last line of `output` that says it passed or failed, with its number."""
    output = without_controls(output)
    data = output.encode(errors="replace").lower()
    cues = _cue_search(passed)(data)
    lines = output.rsplit("\n", _LAST_LINES)[-_LAST_LINES:] if cues else []
    number, at, numbers = len(lines) - 1, len(data), []
    for _, _, end in reversed(cues):
        number, at = number - data.count(b"\n", end, at), end
        if number < 0:
            break
        numbers.append(number)
    found: dict[CheckKind, tuple[int, str]] = {}
    for number in sorted(set(numbers)):
        line = clip(lines[number], _LONGEST_LINE).strip()
        if match := _summary(passed).match(line):
            found[CheckKind[str(match.lastgroup).upper()]] = number, line.strip("= ")
    return found


@cache
def _cue_search(passed: bool) -> CueSearch:
    return cue_search(map(str.encode, sorted(_WORDS.pass_cues if passed else _WORDS.fail_cues)))


@cache
def _summary(passed: bool) -> re.Pattern[str]:
    table = _PATTERNS.table("passed" if passed else "failed")
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in table.items()))


def counts_failures(value: Any) -> bool:
    """Whether the structured result of a check has failures, as `{"passed": 9, "failed": 2}`."""
    return type(value) is dict and (
        value.get("passed") is False or any(value.get(key) for key in _WORDS.failure_counts)
    )
