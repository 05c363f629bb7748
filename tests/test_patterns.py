"""Before Python 3.11.5, `(?:...)*+` can match wrongly (CPython's gh-106052). `(?>...)*+` cannot."""

import re
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages
from re import _constants, _parser

import upriver
from upriver import _lexicon


def patterns():
    for module in walk_packages(upriver.__path__, "upriver."):
        if re.fullmatch(r"upriver\.guard\.[a-z]\w+", module.name):
            continue  # an adapter, which needs its framework
        for name, value in vars(import_module(module.name)).items():
            value = value.pattern if isinstance(value, re.Pattern) else value
            for one in (
                value.values() if isinstance(value, dict) and name != "__builtins__" else [value]
            ):
                if isinstance(one, str | bytes) and name.strip("_").isupper():
                    yield f"{module.name}.{name}", one
    for file in Path(_lexicon.__file__).parent.glob("en/*.toml"):
        for key, entries in _lexicon.load(file.stem).items():
            yield f"{file.stem}.{key}", "|".join(entries)
    yield "figures", import_module("upriver._text.figures")._pattern().pattern


def parsed(pattern):
    return _parser.parse(pattern, re.VERBOSE if "\n" in str(pattern) else 0)


def is_unsafe(node):
    if isinstance(node, tuple) and node and node[0] is _constants.POSSESSIVE_REPEAT:
        body = node[1][2]
        if len(body) > 1 or body[0][0] in (_constants.BRANCH, _constants.SUBPATTERN):
            return True
    return isinstance(node, tuple | list | _parser.SubPattern) and any(map(is_unsafe, node))


def test_the_check_knows_the_two_forms():
    assert is_unsafe(_parser.parse("x(?:ab?c)*+"))
    assert not is_unsafe(_parser.parse("x(?>ab?c)*+[a-z]++"))


def test_no_possessive_repeat_of_a_plain_group():
    possessive = {
        name: p for name, p in patterns() if re.search(r"\)([*+?]|[{\d,]+})\+(?!,)", str(p))
    }
    assert len(possessive) > 10
    assert [name for name, p in possessive.items() if is_unsafe(parsed(p))] == []
