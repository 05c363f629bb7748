"""Sorts a program's arguments into options and operands, for programs that we know only in part.

`getopt` and `argparse` refuse an option that they were not told of. Here it is a switch.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from upriver._lexicon import WordLists


class Options(NamedTuple):
    given: list[tuple[str, str]]  # each option with its value, which is "" for a switch
    operands: list[str]

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.given)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.given if name in names and value]


def split(program: str, arguments: Sequence[str], *, until_operand: bool = False) -> Options:
    """The options and operands of `program`. The lexicon says which options take a value.

    With `until_operand`, the first operand ends the options, as for a wrapper or an interpreter.
    """
    valued = _valued().get(program, frozenset())
    found = Options([], [])
    rest = iter(arguments)
    for word in rest:
        if word == "--":
            found.operands.extend(rest)
        elif not word.startswith("-") or word == "-":
            found.operands.append(word)
            if until_operand:
                found.operands.extend(rest)
        elif word.startswith("--") or word in valued:
            name, equals, value = word.partition("=")
            found.given.append((name, next(rest, "") if name in valued and not equals else value))
        else:
            for at, letter in enumerate(word[1:64], 2):
                if f"-{letter}" in valued:
                    found.given.append((f"-{letter}", word[at:] or next(rest, "")))
                    break
                found.given.append((f"-{letter}", ""))
    return found


@cache
def _valued() -> dict[str, frozenset[str]]:
    table = WordLists("options").table("valued")
    return {program: options for key, options in table.items() for program in key.split(", ")}
