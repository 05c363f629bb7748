"""The conditions that need only the call itself: `when` and `unless_to`."""

import math
import re
from collections.abc import Iterator, Sequence
from posixpath import normpath
from typing import Any

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Target, TargetKind
from upriver._analysis.effects.addresses import bare, host
from upriver._analysis.effects.arguments import is_word_list, strings, targets
from upriver._lexicon import WordLists
from upriver._policy import matches
from upriver._policy.house_rules import Condition, as_glob_text
from upriver._text.lenient_json import dump, structured
from upriver._text.words import name_words

_ADDRESSES = (TargetKind.HOST, TargetKind.ADDRESS)

# An amount of money, such as "$1,250.00" or "250 EUR".
_CURRENCY = r"(?:[$€£¥₹]|[A-Z]{3})?"
_AMOUNT = rf"{_CURRENCY} ?(-?(?:\d{{1,3}}(?>,\d{{3}})++|\d++)(?:\.\d\d?)?) ?{_CURRENCY}"


def matching_argument(condition: Condition, call: ToolCall) -> tuple[str, str] | None:
    """A clause and the argument's text, if the condition holds. Any item of a list may meet it."""
    try:
        return _matching_argument(condition, call)
    except RecursionError:
        return f"'{condition.argument}' is nested too deeply to be read", ""


def _matching_argument(condition: Condition, call: ToolCall) -> tuple[str, str] | None:
    name = condition.argument
    if not isinstance(call.arguments, dict):
        # What a tool makes of such arguments is not known. Those that the tracer lost are
        # reported as not checked.
        is_garbled = call.step.arguments.whole and call.step.arguments.text
        return (f"'{name}' cannot be read in its arguments", "") if is_garbled else None
    for value in _values_at(name, call.arguments, joined=bool(condition.globs)):
        text = dump(value) if isinstance(value, dict | None) else as_glob_text(value)
        if condition.globs:
            if matches(text.strip(), condition.globs):
                return f"'{name}' is '{{}}'", text
        elif (number := _number(text)) is None:
            return f"'{name}' is '{{}}', which is not a number", text
        elif (condition.over is None or number > condition.over) and (
            condition.under is None or number < condition.under
        ):
            return f"'{name}' is {{}}", text
    return None


def _values_at(path: str, arguments: Any, *, joined: bool) -> Iterator[Any]:
    """The values at a dotted path. A key may hold dots itself, and a number picks an item.

    With `joined`, a command that comes as a list of words is also given as one line.
    """
    is_command = joined and path.rpartition(".")[2].lower() in WordLists("arguments").commands
    pending = [(path, arguments)]
    while pending:
        rest, value = pending.pop()
        value = structured(value) if rest else value
        head, _, tail = rest.partition(".")
        if isinstance(value, list) and head.isdecimal():
            pending += ((tail, item) for item in value[int(head) : int(head) + 1])
        elif isinstance(value, list):
            if is_command and not rest and value and is_word_list(value):
                yield " ".join(value)
            pending += ((rest, item) for item in reversed(value))
        elif not rest:
            yield value
        elif isinstance(value, dict):
            for key, inner in value.items():
                if f"{rest.lower()}.".startswith(f"{key}.".lower()):
                    pending.append((rest[len(str(key)) + 1 :], inner))


def _number(text: str) -> float | None:
    amount = re.fullmatch(_AMOUNT, text.strip())
    try:
        number = float(amount[1].replace(",", "") if amount else text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def unlisted_destination(call: ToolCall, globs: Sequence[str]) -> str:
    """The first destination of `call` that matches none of `globs`; "" if there is none."""
    found = _destinations(call)
    # A glob for hosts is held against the host alone, or `evil.example/?x.corp.example` would fit.
    links = [glob for glob in globs if "://" in glob]
    sites = {host(target.text) for target in found if target.kind is TargetKind.ADDRESS}
    for kind, text, _ in found:
        site = text if kind is TargetKind.HOST else host(text) if kind is TargetKind.ADDRESS else ""
        if text.startswith("//"):  # a link without its scheme
            site = host(f"https:{text}")
        if kind is TargetKind.HOST and site in sites:
            continue  # its link is judged instead
        if site:
            if not (matches(site, globs) or matches(f"www.{site}", globs) or matches(text, links)):
                return text
        elif not matches(normpath(text) if kind is TargetKind.PATH else bare(text), globs):
            return text
    return ""


def _destinations(call: ToolCall) -> list[Target]:
    """Whom a call addresses. Files and ids count only for a tool that addresses nobody."""
    if call.role.shell:
        return [t for effect in call.effects for t in effect.targets if t.kind in _ADDRESSES]
    named = targets(call.arguments, call.role)
    outward = [
        target
        for target in named
        if target.kind in _ADDRESSES
        or (target.kind is TargetKind.NAME and not _is_record_id(target.argument))
    ]
    return [*outward, *_odd_mailboxes(call, outward)] or list(named)


def _odd_mailboxes(call: ToolCall, found: Sequence[Target]) -> Iterator[Target]:
    """The mail addresses that stand beside plain ones, such as `root@box` or one beyond ASCII."""
    lists = {t.argument for t in found if t.kind is TargetKind.ADDRESS and not host(t.text)}
    for name, text in strings(call.arguments, call.role) if lists else ():
        for word in re.split(r"""[\s,;:<>"'()]""", text) if name in lists else ():
            if "@" in word.strip("@"):
                yield Target(TargetKind.ADDRESS, word.rstrip(".!?"), name)


def _is_record_id(argument: str) -> bool:
    """Whether `argument` is like `thread_id`, and not `channel_id`, which names a recipient."""
    *rest, last = ("", *name_words(argument))
    return last in ("id", "ids") and WordLists("arguments").destinations.isdisjoint(rest)
