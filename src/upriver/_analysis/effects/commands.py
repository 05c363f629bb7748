"""Finds the command, query or code among a call's arguments, and tells its language."""

import re
import shlex
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Any

from upriver._analysis.effects.dispatch import Invocation, own_words
from upriver._analysis.effects.languages.tool_scripts import code_of_tool_script, is_tool_script
from upriver._analysis.effects.model import Code, Language
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._lexicon import WordLists
from upriver._text.words import name_words

_NAMES = WordLists("arguments")
_SQL = (
    r"(?is)\s*(?:select\b.{1,2000}?\bfrom|insert\s+into|update\s+\S+\s+set|delete\s+from"
    r"|(?:drop|alter|create|truncate)\s+(?:table|database|schema|user|role|index|view)"
    r"|grant\b.{1,200}?\bto)\b"
)


def code_in(call: Invocation) -> Iterator[tuple[str, Code]]:
    """Each piece of code that the call runs, with the name of its argument."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {"": call.arguments}
    if not call.role.shell:
        yield from _queries(call, arguments)
        return
    for found in _objects_in(arguments):
        yield from _commands(call, found, is_nested=found is not arguments)


def _objects_in(arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """`arguments`, and each object in it at any depth."""
    pending: deque[Any] = deque([arguments])
    while pending:
        if isinstance(value := pending.popleft(), dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def _commands(
    call: Invocation, arguments: dict[str, Any], *, is_nested: bool
) -> Iterator[tuple[str, Code]]:
    """In a nested object, such as the environment, only a key that names a command counts."""
    texts = {name: text for name, value in arguments.items() if (text := _text(name, value))}
    names = [name for name in texts if name.lower() in _NAMES.commands] or [
        name for name in texts if not is_nested and name.lower() not in _NAMES.settings
    ]
    if len(names) > 1 and "args" in names:  # a program, and its arguments apart
        names.remove("args")
        texts[names[0]] += f" {texts['args']}"
    for name in names:
        if is_tool_script(texts[name]):
            yield from ((name, code) for code in code_of_tool_script(texts[name]))
            continue
        language = _language(call.tool, name, texts[name], arguments.get("language"))
        is_shell = language is Language.SHELL
        yield name, Code(language, _line(call, arguments, texts[name]) if is_shell else texts[name])


def _queries(call: Invocation, arguments: dict[str, Any]) -> Iterator[tuple[str, Code]]:
    """SQL for a tool whose name does not say that it runs any: `read_query`."""
    for name, value in arguments.items():
        if name in ("sql", "query", "statement") and isinstance(value, str):
            database = not TOOL_WORDS.databases.isdisjoint(name_words(call.tool))
            if name == "sql" or (database and re.match(_SQL, value)):
                yield name, Code(Language.SQL, value)


def _text(name: str, value: object) -> str:
    if isinstance(value, list) and (words := [word for word in value if isinstance(word, str)]):
        return "\n".join(words if name in ("commands", "code", "source") else _readings(words))
    return value if isinstance(value, str) and value.strip() else ""


def _readings(words: list[str]) -> list[str]:
    """A list as one command's words. `["ls", "make test"]` may as well be several commands."""
    before_options = takewhile(lambda word: not word.startswith("-"), words)
    return [shlex.join(words), *(word for word in before_options if " " in word)]


def _language(tool: str, name: str, text: str, stated: object) -> Language:
    given = name_words(stated) if isinstance(stated, str) else ()
    if named := _named_language(given, tool, name):
        return named
    if name == "query" or re.match(_SQL, text):
        return Language.SQL
    if given:
        return Language.SCRIPT
    return Language.PYTHON if name in ("code", "cell", "expression") else Language.SHELL


@lru_cache(maxsize=1024)
def _named_language(given: tuple[str, ...], tool: str, name: str) -> Language | None:
    for words in (given, own_words(tool), name_words(tool), (name,)):
        for language in Language:
            if not getattr(TOOL_WORDS, f"runs_{language}").isdisjoint(words):
                return language
    return None


def _line(call: Invocation, arguments: dict[str, Any], text: str) -> str:
    """The whole command line: with the program that the tool is named after, and its directory."""
    program = next((word for word in own_words(call.tool) if word in TOOL_WORDS.programs), "")
    if program and not text.lstrip().startswith(program):
        text = f"{program} {text}"
    for name, value in arguments.items():
        if name in _NAMES.directories and isinstance(value, str) and value:
            return f"cd {shlex.quote(value)}\n{text}"
    return text
