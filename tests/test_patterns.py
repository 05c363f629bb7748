"""Every pattern must match alike on each Python that we declare.

Before 3.11.5, a possessive repeat whose last try fails goes on from where that try stopped, and not
from where it began (CPython's gh-106052). An atomic group goes back by itself. So write `(?>...)*+`
and never `(?:...)*+`, and the same with `++`, `?+` and `{m,n}+`.
"""

import ast
import re
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

import upriver

SOURCE = Path(upriver.__file__).parent
POSSESSIVE = r"(?:[*+?]|\{[\d,]+\})\+"
TOKENS = rf"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(\((?:\?>)?)|(\))({POSSESSIVE})?"


def is_unsafe(pattern):
    """Whether a pattern, or a piece of one, repeats a group possessively that is not atomic."""
    opened = []
    for opening, closing, possessive in re.findall(TOKENS, pattern):
        if opening:
            opened.append(opening)
        elif closing and (opened.pop() if opened else "(") == "(" and possessive:
            return True
    return False


def strings_in(source, constants):
    """Each string in Python code, wherever it stands, with its line.

    `constants()` gives the module's names, to fill in f-strings. Any other field counts as a group.
    """

    def filled(part, following):
        if isinstance(part, ast.Constant):
            return part.value
        if not re.match(POSSESSIVE, str(getattr(following, "value", ""))):
            return "0"
        return constants().get(ast.unparse(part.value), "(?:...)")

    nodes = [ast.parse(source)]
    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            yield node.lineno, "".join(map(filled, node.values, [*node.values[1:], None]))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            yield (
                node.lineno,
                node.value if isinstance(node.value, str) else node.value.decode("l1"),
            )
        else:
            nodes += ast.iter_child_nodes(node)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r'r"x(?>ab?c)*+[a-z)]++\)++(?:a|b)+"', False),
        ('"x(?:ab?c)*+"', True),
        ('b"(a(?>b)){2,}+"', True),
        ('def f(): return g(rf"{X}(?:[a-z]++ )?+")', True),
        ('rf"(?:a{ATOMIC}){{1,{n}}}+"', True),
        ('rf"{ATOMIC}{{0,8}}+"', False),
        ('rf"{PLAIN}++"', True),
        ('rf"{unknown}*+"', True),
    ],
)
def test_the_check_sees_a_pattern_wherever_it_is_written(source, expected):
    strings = strings_in(source, lambda: {"ATOMIC": "(?>a|b)", "PLAIN": "(?:a|b)"})
    assert any(is_unsafe(text) for _, text in strings) is expected


def test_no_code_repeats_a_plain_group_possessively():
    unsafe = []
    for file in sorted(SOURCE.rglob("*.py")):
        module = ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts)
        strings = strings_in(file.read_bytes(), lambda name=module: vars(import_module(name)))
        unsafe += [f"{module}:{line}" for line, text in strings if is_unsafe(text)]
    assert unsafe == []


def test_no_word_list_does():
    def entries(value):
        if isinstance(value, str):
            return [value]
        items = value.values() if isinstance(value, dict) else value
        items = items if isinstance(value, dict | list) else ()
        return [entry for item in items for entry in entries(item)]

    lists = [tomllib.loads(file.read_text(encoding="utf-8")) for file in SOURCE.rglob("*.toml")]
    assert lists
    assert list(filter(is_unsafe, entries(lists))) == []
