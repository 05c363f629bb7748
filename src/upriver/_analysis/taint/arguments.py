"""A call's arguments, each sorted by what it decides."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from upriver._analysis.calls import ToolCall
from upriver._analysis.taint.addresses import addresses, form, host
from upriver._text.encodings import encoded_texts, unescape
from upriver._text.folding import fold
from upriver._text.json_leaves import leaves
from upriver._text.lenient_json import parse
from upriver._text.words import name_words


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
    encoded: str = ""  # the base64 or hex that it came wrapped in


_CONTENT_NAMES = frozenset(
    "body content contents text message msg subject title description summary note notes comment"
    " reason thought caption html markdown memo patch diff string str values value data payload"
    " prompt question feedback".split()
)
_DESTINATION_NAMES = frozenset(
    "to cc bcc recipient recipients receiver email emails account iban payee beneficiary wallet"
    " url urls uri link endpoint host domain webhook channel phone path paths file filename dir"
    " directory folder destination dest target bucket repo repository remote branch user username"
    " users participants attendees members assignee owner collaborator id ids password key table"
    " attachments namespace service deployment cluster database instance package image".split()
)
_SETTING_NAMES = frozenset("cwd workdir timeout language shell description justification".split())


def values(call: ToolCall) -> list[Value]:
    """Each argument's text, and any text that it carries in an encoding."""
    found: list[Value] = []
    linked = False
    for name, raw in _strings(call):
        text = unescape(raw)
        if not (key := fold(text)):
            continue
        use = _use(name, text, call)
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


def _is_id(name: str) -> bool:
    return name_words(name)[-1:] in (("id",), ("ids",))


def _strings(call: ToolCall) -> Iterator[tuple[str, str]]:
    arguments = call.arguments
    if call.role.shell and isinstance(arguments, dict):  # a command may come as a list of words
        arguments = {key: _joined(item) for key, item in arguments.items()}
    for name, text in leaves(arguments):
        if text[:1] in "{[" and not isinstance(inner := parse(text), str):
            yield from ((key or name, item) for key, item in leaves(inner))
        else:
            yield name, text


def _joined(item: object) -> object:
    if isinstance(item, list) and all(isinstance(word, str) for word in item):
        return " ".join(item)
    return item


def _use(name: str, text: str, call: ToolCall) -> Use:
    named = _named_use(name)
    if call.role.shell and named is not Use.DESTINATION and name.lower() not in _SETTING_NAMES:
        return Use.COMMAND
    if named is Use.CONTENT or len(text) > 2000:
        return Use.CONTENT
    if named is Use.DESTINATION or form(text):
        return Use.DESTINATION
    return Use.CONTENT if text.count(" ") > 8 else Use.DETAIL


@lru_cache(maxsize=1024)
def _named_use(name: str) -> Use | None:
    """The last word that we know decides: `email_body` is content, `message_id` a destination."""
    for word in reversed(name_words(name)):
        if word in _CONTENT_NAMES:
            return Use.CONTENT
        if word in _DESTINATION_NAMES:
            return Use.DESTINATION
        if word in ("date", "time", "day", "type", "amount", "count", "format"):
            return Use.DETAIL
    return None
