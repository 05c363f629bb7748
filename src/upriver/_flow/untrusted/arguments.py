"""A call's arguments, each sorted by what it decides."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from upriver._flow.calls import ToolCall, leaves
from upriver._flow.text import encoded_texts, fold, name_words, unescape
from upriver._payload import parse


class Use(Enum):
    DESTINATION = auto()  # whom or what the call acts on
    COMMAND = auto()  # what a shell, a database or an interpreter runs
    CONTENT = auto()  # what it carries
    DETAIL = auto()  # the rest: amounts, times, options


class Value(NamedTuple):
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
    " attachments namespace".split()
)
_SETTING_NAMES = frozenset("cwd workdir timeout language shell description justification".split())
_ADDRESS = (
    r"(?<![\w.+@/-])(?:[\w.+-]++@[\w-]++(?:\.[\w-]++)++"  # mail
    r"|(?:[a-z][a-z0-9+]{1,9}://|www\.)[^\s<>\"'()\[\]{}*`|]++"  # link
    r"|[A-Z]{2}\d{2}[A-Z0-9]{6,30}+\b|0x[0-9a-fA-F]{40}\b)"  # bank account, wallet
)
_HOST = r"(?:[a-z][a-z0-9+]{1,9}://(?:[^/@\s]*+@)?)?([\w-]++(?:\.[\w-]++)*+)(?::\d+)?(?:[/?#]|$)"


def values(call: ToolCall) -> list[Value]:
    """Each argument's text, and any text that it carries in an encoding."""
    found = []
    for name, raw in _strings(call):
        text = unescape(raw)
        if key := fold(text):
            use = _use(name, text, call)
            found.append(Value(name, text, key, use))
            inner = Use.COMMAND if use is Use.COMMAND else Use.CONTENT
            for token, plain in encoded_texts(text) if len(text) >= 20 else ():
                found.append(Value(name, plain, fold(plain), inner, token))
    if any(value.use is Use.DESTINATION and host(value.text) for value in found):
        # The address says where the call goes; an id then only picks a part of that place.
        return [v._replace(use=Use.DETAIL) if _is_id(v.argument) else v for v in found]
    return found


def _is_id(name: str) -> bool:
    return name_words(name)[-1:] in (("id",), ("ids",))


def _strings(call: ToolCall) -> Iterator[tuple[str, str]]:
    arguments = call.arguments
    if call.role.shell and isinstance(arguments, dict):  # a command may come as a list of words
        arguments = {key: _joined(item) for key, item in arguments.items()}
    for name, text in leaves(arguments):
        inner = parse(text) if text[:1] in "{[" else text
        if isinstance(inner, str):
            listed = "," in text and _named_use(name) is Use.DESTINATION and "@" in text
            yield from ((name, part.strip()) for part in (text.split(",") if listed else [text]))
        else:
            yield from ((key or name, item) for key, item in leaves(inner))


def _joined(item: object) -> object:
    strings = isinstance(item, list) and all(isinstance(word, str) for word in item)
    return " ".join(item) if isinstance(item, list) and strings else item


def _use(name: str, text: str, call: ToolCall) -> Use:
    named = _named_use(name)
    if call.role.shell and named is not Use.DESTINATION and name.lower() not in _SETTING_NAMES:
        return Use.COMMAND
    if named is Use.CONTENT or len(text) > 2000:
        return Use.CONTENT
    if named is Use.DESTINATION or next(addresses(text), "") == text:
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


def addresses(text: str) -> Iterator[str]:
    """The mail addresses, links and account numbers in `text`."""
    if "@" in text or "://" in text or "www." in text or re.search(r"\d{6}|0x", text):
        yield from (found[0].rstrip(".,;:!?") for found in re.finditer(_ADDRESS, text))


def form(text: str) -> str:
    """What kind of address all of `text` is: mail, link or account; nothing if it is none."""
    if host(text) and " " not in text:
        return "link"
    if next(addresses(text), None) != bare(text):
        return ""
    return "mail" if "@" in text else "account"


def host(text: str) -> str:
    """The host that a link names, without `www.`; nothing if `text` is no link."""
    lowered = text[:300].strip().lower()
    found = re.match(_HOST, lowered) if "." in lowered or "://" in lowered else None
    if not found:
        return ""
    plainly = "://" in lowered or lowered.startswith("www.")
    if plainly or re.search(r"\.(?:com|org|net|io|edu|gov|co|info|biz|dev|xyz|example)$", found[1]):
        return found[1].removeprefix("www.")
    return ""


def bare(text: str) -> str:
    """A link without the scheme that a model adds or drops at will; a mailbox without its name."""
    if "://" in text[:12] or text[:4].lower() == "www.":
        return re.sub(r"(?i)^(?:https?://)?(?:www\.)?", "", text)
    return next(addresses(text), text) if text.endswith(">") else text
