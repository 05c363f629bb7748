"""A call's arguments, each sorted by what it decides."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from upriver._analysis.effects.addresses import address_targets, addresses, form, host
from upriver._analysis.effects.model import Target, TargetKind
from upriver._analysis.effects.roles import ToolRole
from upriver._lexicon import WordLists
from upriver._text.encodings import encoded_texts, unescape
from upriver._text.folding import fold
from upriver._text.json_leaves import leaves
from upriver._text.lenient_json import parse
from upriver._text.words import name_words

_NAMES = WordLists("arguments")
_LONGEST_DESTINATION = 2000  # unless its name says that it is one
_MOST_DETAIL_WORDS = 9


class Use(Enum):
    DESTINATION = auto()  # whom or what the call acts on
    COMMAND = auto()  # what a shell, a database or an interpreter runs
    CONTENT = auto()  # what it carries
    DETAIL = auto()  # the rest: amounts, times, options


class Value(Struct, frozen=True, gc=False):
    argument: str
    text: str
    key: bytes  # the text, folded
    use: Use
    encoded: str = ""  # the base64 or hex that it was decoded from


def values(arguments: Any, role: ToolRole) -> list[Value]:
    """Each argument's text with its escapes undone, and any text that it carries in an encoding."""
    found: list[Value] = []
    linked = False
    for name, raw in strings(arguments, role):
        text = unescape(raw)
        if not (key := fold(text)):
            continue
        use = _use(name, text, role)
        if use is Use.DESTINATION and text.count("@") > 1 and (several := addresses(text)):
            found += (Value(name, one, fold(one), use) for one in several)
        else:
            found.append(Value(name, text, key, use))
        linked = linked or (use is Use.DESTINATION and bool(host(text)))
        for token, plain in encoded_texts(text):
            inner = Use.COMMAND if use is Use.COMMAND else Use.CONTENT
            found.append(Value(name, plain, fold(plain), inner, token))
    if linked:  # the address says where the call goes; an id then only picks a part of that place
        return [replace(v, use=Use.DETAIL) if _is_id(v.argument) else v for v in found]
    return found


def documents(arguments: Any) -> list[Value]:
    """The arguments that are JSON given as text, whole. `values` has only their parts."""
    texts = ((name, text) for name, text in leaves(arguments) if text[:1] in ("{", "["))
    return [Value(name, unescape(text), fold(unescape(text)), Use.CONTENT) for name, text in texts]


def targets(arguments: Any, role: ToolRole) -> tuple[Target, ...]:
    """What the arguments that are destinations name."""
    found = (
        target._replace(argument=name)
        for name, text in strings(arguments, role)
        if text.strip() and _use(name, text, role) is Use.DESTINATION
        for target in _targets(name, text.strip())
    )
    return tuple(dict.fromkeys(found))


def strings(arguments: Any, role: ToolRole) -> Iterator[tuple[str, str]]:
    """Each string and number with the name of its argument, also inside JSON given as text."""
    if role.shell and isinstance(arguments, dict):  # a command may come as a list of words
        arguments = {key: " ".join(v) if is_word_list(v) else v for key, v in arguments.items()}
    for name, text in leaves(arguments):
        is_json = text[:1] in "{[" and _listed(name) not in _NAMES.paths
        if is_json and not isinstance(inner := parse(text), str):
            # JSON in a body stays content, whatever its keys are called.
            keep = _listed(name) in _NAMES.documents
            yield from ((name if keep else key or name, item) for key, item in leaves(inner))
        else:
            yield name, text


def is_word_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) for word in value)


def _targets(name: str, text: str) -> tuple[Target, ...]:
    word = _listed(name)
    if text.startswith("file://") or (word in _NAMES.paths and "://" not in text):
        return (Target(TargetKind.PATH, text),)
    if found := host(text):
        return Target(TargetKind.HOST, found), Target(TargetKind.ADDRESS, text)
    if several := address_targets([text]):
        return several
    if text.startswith(("/", "~/", "./", "../")):
        return (Target(TargetKind.PATH, text),)
    for kind in (TargetKind.HOST, TargetKind.TABLE, TargetKind.PACKAGE):
        if word in getattr(_NAMES, f"{kind}s"):
            return (Target(kind, text),)
    return (Target(TargetKind.NAME, text),)


def _is_id(name: str) -> bool:
    return name_words(name)[-1:] in (("id",), ("ids",))


def _use(name: str, text: str, role: ToolRole) -> Use:
    word = _listed(name)
    if word in _NAMES.destinations:
        return Use.DESTINATION
    if role.shell and name.lower() not in _NAMES.settings:
        return Use.COMMAND
    if word in _NAMES.contents or len(text) > _LONGEST_DESTINATION:
        return Use.CONTENT
    if form(text) or text.startswith(("~/", "file://")):
        return Use.DESTINATION
    return Use.CONTENT if text.count(" ") >= _MOST_DETAIL_WORDS else Use.DETAIL


@lru_cache(maxsize=1024)
def _listed(name: str) -> str:
    """The last word of `name` that a list has: `email_body` is content, `message_id` an id."""
    return next((word for word in reversed(name_words(name)) if word in _NAMES.known), "")
