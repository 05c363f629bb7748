"""The `when` condition: what a call's arguments are."""

import math
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import TargetKind
from upriver._analysis.effects.arguments import is_word_list
from upriver._analysis.effects.commands import code_in
from upriver._analysis.effects.model import Language
from upriver._analysis.house_rules.texts import matches_path, matching_statement
from upriver._lexicon import Patterns, WordLists
from upriver._policy import matches
from upriver._policy.house_rules import UNTOLD, Condition, as_glob_text
from upriver._policy.tool_names import plain_name
from upriver._text.lenient_json import dump, structured
from upriver._text.words import name_words

_NAMES = WordLists("arguments")
_NUMBER = r"-?(?:\d{1,3}(?>,\d{3})++|\d++)(?:\.\d\d?)?"

Match = tuple[str, str]  # a clause, and the text that goes into it


def matching_argument(condition: Condition, call: ToolCall) -> Match | None:
    """Why the condition holds, if it does. Any item of a list may meet it."""
    name = condition.argument
    if (values := values_of(name, call)) is None:
        return f"'{name}' is nested too deeply to be read", ""
    if not values and not isinstance(call.arguments, dict):
        # What a tool makes of such arguments is not known. Those that the tracer lost are
        # reported as not checked.
        is_garbled = call.step.arguments.whole and call.step.arguments.text
        return (f"'{name}' cannot be read in its arguments", "") if is_garbled else None
    for value in values:
        text = dump(value) if isinstance(value, dict | None) else as_glob_text(value)
        if condition.globs:
            if found := _matching_text(name, text.strip(), condition.globs, call):
                return found
        elif (number := _number(text)) is None:
            return f"'{name}' is '{{}}', which is not a number", text
        elif (condition.over is None or number > condition.over) and (
            condition.under is None or number < condition.under
        ):
            return f"'{name}' is {{}}", text
    return None


def values_of(name: str, call: ToolCall) -> list[Any] | None:
    """The values of the argument `name`, or else of the one that this tool has in its place.

    The result is None if the arguments are nested too deeply.
    """
    try:
        return _values_of(name, call)
    except RecursionError:
        return None


def _values_of(name: str, call: ToolCall) -> list[Any]:
    names = _same_arguments(name)
    if "command" in names and (lines := shell_lines(call)):
        return lines
    for each in (name, *names):
        # An object that wraps the arguments is only searched if the level above lacks the name.
        level = _containers([call.arguments])
        while level:
            if found := list(_values_at(each, level)):
                return found
            level = _containers(v for o in level for v in (o.values() if type(o) is dict else o))
    if "path" in names and not call.role.shell:  # a patch names its files in its text
        return [path for effect in call.effects for path in effect.named(TargetKind.PATH)]
    return [call.arguments] if "sql" in names and isinstance(call.arguments, str) else []


def shell_lines(call: ToolCall) -> list[str]:
    return [code.text for _, code in code_in(call.invocation) if code.language is Language.SHELL]


def _containers(values: Iterable[Any]) -> list[Any]:
    return [value for value in map(structured, values) if isinstance(value, dict | list)]


def _same_arguments(name: str) -> list[str]:
    groups = (group.split() for group in WordLists("house_rules").same_arguments)
    return next((group for group in groups if plain_name(name) in group), [])


def _values_at(path: str, arguments: list[Any]) -> Iterator[Any]:
    """The values at a dotted path. A key may hold dots itself, and a number picks an item."""
    is_command = path.rpartition(".")[2].lower() in _NAMES.commands
    pending = [(plain_name(path), each) for each in reversed(arguments)]
    while pending:
        rest, value = pending.pop()
        value = structured(value) if rest else value
        head, _, tail = rest.partition(".")
        if isinstance(value, list) and head.isdecimal():
            pending += ((tail, item) for item in value[int(head) : int(head) + 1])
        elif isinstance(value, list):
            if is_command and not rest and value and is_word_list(value):
                yield shlex.join(value)
            pending += ((rest, item) for item in reversed(value))
        elif not rest:
            yield value
        elif isinstance(value, dict):
            for key, inner in value.items():
                if f"{rest}.".startswith(f"{plain_name(key)}."):
                    pending.append((rest[len(plain_name(key)) + 1 :], inner))


def _matching_text(name: str, text: str, globs: Sequence[str], call: ToolCall) -> Match | None:
    last = name.rpartition(".")[2]
    if "command" in _same_arguments(last):
        return _matching_line(name, text, globs, call)
    is_path = not _NAMES.paths.isdisjoint(name_words(last)) or re.match(r"[.~]?/\S*$", text)
    if text and is_path and not re.match(r"(?!file)\w+://", text):
        given = (values_of(each, call) for each in sorted(_NAMES.directories - {last}))
        directory = next((str(found[0]) for found in given if found), "")
        return (f"'{name}' is '{{}}'", text) if matches_path(text, globs, directory) else None
    if matches(text, globs):
        return f"'{name}' is '{{}}'", text
    if "sql" in _same_arguments(last) and (statement := matching_statement(text, globs)):
        return "it runs '{}'", statement
    return None


def _matching_line(name: str, line: str, globs: Sequence[str], call: ToolCall) -> Match | None:
    from upriver._analysis.house_rules.commands import matching_command, untold_command

    if command := matching_command(line, globs, call.effects if call.role.shell else ()):
        return "it runs '{}'", command
    # Such a glob is not about one command, and neither is the argument of a tool that is no shell.
    whole = [glob for glob in globs if re.search(r"^\*|[;&|<>\n]", glob) or not shell_lines(call)]
    if matches(line, whole):
        return f"'{name}' is '{{}}'", line
    command = untold_command(line, globs, call.step.name) if call.role.shell else ""
    return (f"what '{{}}' runs {UNTOLD}", command) if command else None


def _number(text: str) -> float | None:
    """The number that `text` is, also as an amount of money: "$1,250.00" or "250 EUR"."""
    currency = rf"(?:[A-Z]{{0,2}}[$€£¥₹]|[A-Z]{{3}}|(?i:{Patterns('house_rules').currencies}))?"
    amount = re.fullmatch(rf"{currency} ?({_NUMBER}) ?{currency}", text.strip())
    try:
        number = float(amount[1].replace(",", "") if amount else text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
