"""The value of a shell word: its quotes removed, and the variables that are known filled in."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

PADDING = "\ue000"  # put in to guide the grammar, and taken out of all text again

# Characters filled in for one command. Then variables count as unknown, so `a=$a$a` cannot grow.
_MOST_FILLED = 8192
_C_ESCAPE = r"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|([0-7]{1,3})|(.))"
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace").replace(PADDING, "")


class Words:
    """Expands the words of one command, and notes what in them is unknown and stays as written."""

    def __init__(self, known: dict[str, str], substitute: Callable[["Node"], None]) -> None:
        self._known = known
        self._substitute = substitute
        self._unknowns = 0
        self._room = _MOST_FILLED
        self.variables: list[str] = []
        self.computed: set[str] = set()

    def value(self, node: "Node") -> str:
        """The value of `node` as one word."""
        before = self._unknowns
        value = self._expand(node)
        if self._unknowns > before:
            self.computed.add(value)
        return value

    def fields(self, node: "Node") -> list[str]:
        """The words that `node` becomes: a variable without quotes is split, and so is `{a,b}`."""
        value = self.value(node)
        if value in self.computed or node.type == "word":
            return [value]
        if node.type in ("simple_expansion", "expansion"):
            return value.split()
        braces = node.type == "concatenation" and any(c.text == b"{" for c in node.children)
        if braces and (found := re.fullmatch(r"([^{]*+)\{([^{},]*+,[^{}]*+)\}(.*)", value)):
            return [found[1] + part + found[3] for part in found[2].split(",", 64)]
        return [value]

    def _expand(self, node: "Node") -> str:
        kind, text = node.type, text_of(node)
        if kind == "word":
            return re.sub(r"\\(.)|\\\n", r"\1", text) if "\\" in text else text
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return re.sub(_C_ESCAPE, _c_character, text[2:-1])
        if kind == "string":
            return self._interpolate(node)[1:-1]
        if kind == "heredoc_body":
            return self._interpolate(node)
        if kind in ("concatenation", "command_name", "translated_string"):
            return "".join(map(self._expand, node.children))
        if kind in _SUBSTITUTIONS:
            self._unknowns += 1
            self._substitute(node)
        elif kind in ("simple_expansion", "expansion"):
            return self._variable(node, text)
        else:
            for child in node.named_children:
                self._expand(child)
        return text

    def _variable(self, node: "Node", text: str) -> str:
        name = text.strip("${} ")
        if name in self._known and len(self._known[name]) <= self._room:
            self._room -= len(self._known[name])
            return text[: text.find("$")] + self._known[name]
        self._unknowns += 1
        for child in node.named_children:
            if child.type == "variable_name":
                self.variables.append(text_of(child))
            else:
                self._expand(child)
        return text

    def _interpolate(self, node: "Node") -> str:
        """The text of a string in double quotes or of a here-document."""
        source, at = node.text or b"", 0
        parts: list[str] = []
        for child in node.named_children:
            if not child.type.endswith("_content"):
                parts += (
                    _literal(source[at : child.start_byte - node.start_byte]),
                    self._expand(child),
                )
                at = child.end_byte - node.start_byte
        return "".join((*parts, _literal(source[at:])))


def _literal(source: bytes) -> str:
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", source.decode(errors="replace").replace(PADDING, ""))


def _c_character(found: re.Match[str]) -> str:
    if digits := found[1] or found[2]:
        return chr(int(digits, 16))
    return chr(int(found[3], 8)) if found[3] else {"n": "\n", "t": "\t"}.get(found[4], found[4])
