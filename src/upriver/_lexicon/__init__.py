"""Word lists and phrase patterns, kept as data in `LANGUAGE/TOPIC.toml`.

The lists of one key are merged over all languages, so to add a language, add its folder and any
of the topics. The English file of a topic explains its keys, and also holds what programs write
whatever the language (field names, error codes).

A value is a string of entries separated by white space, or an array if entries contain spaces.
In an entry, `{key}` stands for another list of the same topic. A topic is read on first use.
"""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import groupby
from typing import Any

_FOLDER = os.path.dirname(__file__)
_REFERENCE = r"\{([a-z_]+)\}"


class WordLists:
    """The lists of a topic as sets of words: `WordLists("tool_names").reads`."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self.table = cache(self._table)

    def __getattr__(self, key: str) -> frozenset[str]:
        self.__dict__[key] = found = self._expand(_entries(self._topic, key))
        return found

    def _table(self, name: str) -> Mapping[str, frozenset[str]]:
        """The lists in the TOML table `name`, by key, in the order of the English file."""
        return {key: self._expand(entries) for key, entries in _table(self._topic, name)}

    def _expand(self, entries: list[str]) -> frozenset[str]:
        included = [getattr(self, entry[1:-1]) for entry in entries if entry.startswith("{")]
        return frozenset(entry for entry in entries if not entry.startswith("{")).union(*included)


class Patterns:
    """The lists of a topic as regular expressions, each of which matches any entry of its list."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self.table = cache(self._table)

    def __getattr__(self, key: str) -> str:
        self.__dict__[key] = found = self._expand(_entries(self._topic, key))
        return found

    def _table(self, name: str) -> Mapping[str, str]:
        """The patterns in the TOML table `name`, by key, in the order of the English file."""
        return {key: self._expand(entries) for key, entries in _table(self._topic, name)}

    def unordered(self, key: str) -> str:
        """A quicker pattern for a list, for a caller that does not mind which entry matches."""
        return self._expand(sorted(self._flat(key), key=_starts_at_boundary))

    def _flat(self, key: str) -> Iterator[str]:
        for entry in _entries(self._topic, key):
            whole_list = re.fullmatch(_REFERENCE, entry)
            yield from self._flat(whole_list[1]) if whole_list else [entry]

    def _expand(self, entries: list[str]) -> str:
        # `\b(?:a|b)` matches as `\ba|\bb` does, but tries no entry in the middle of a word.
        choices: list[str] = []
        for at_boundary, group in groupby(entries, _starts_at_boundary):
            joined = "|".join(entry[2:] if at_boundary else entry for entry in group)
            choices.append(rf"\b(?:{joined})" if at_boundary else joined)
        pattern = f"(?:{'|'.join(choices)})"
        return re.sub(_REFERENCE, lambda found: getattr(self, found[1]), pattern)


def _starts_at_boundary(pattern: str) -> bool:
    """Whether `pattern` starts with `\\b`, and has no `|` that would leave that out."""
    if not pattern.startswith(r"\b"):
        return False
    depth = 0
    for token in re.findall(r"\\.|\[(?:\\.|[^]])+]|[()|]", pattern):
        depth += (token == "(") - (token == ")")
        if token == "|" and not depth:
            return False
    return True


@cache
def load(topic: str) -> dict[str, list[str]]:
    """The entries of each key of `topic`, English first. A key in a table is `table.key`."""
    merged: dict[str, list[str]] = {}
    for language in sorted(os.listdir(_FOLDER), key=lambda name: (name != "en", name)):
        if os.path.isfile(path := os.path.join(_FOLDER, language, f"{topic}.toml")):
            with open(path, "rb") as file:
                for key, entries in _flatten(tomllib.load(file)):
                    merged[key] = list(dict.fromkeys((*merged.get(key, ()), *entries)))
    return merged


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[str]]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value.split() if isinstance(value, str) else value


def _entries(topic: str, key: str) -> list[str]:
    # `copy` and `pickle` ask for private attributes, and expect this error.
    if key.startswith("_") or key not in load(topic):
        raise AttributeError(f"the lexicon's topic '{topic}' has no list '{key}'")
    return load(topic)[key]


def _table(topic: str, name: str) -> Iterator[tuple[str, list[str]]]:
    for key, entries in load(topic).items():
        if key.startswith(f"{name}."):
            yield key.removeprefix(f"{name}."), entries
