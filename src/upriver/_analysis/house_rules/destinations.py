"""The `unless_to` condition: where a call goes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Effect, EffectKind, Target, TargetKind
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import bare, host
from upriver._analysis.effects.arguments import strings, targets
from upriver._analysis.effects.roles import ToolRole
from upriver._analysis.house_rules.arguments import shell_lines
from upriver._analysis.house_rules.texts import normal_path
from upriver._lexicon import WordLists
from upriver._policy import matches
from upriver._text.encodings import encoded_texts
from upriver._text.words import name_words

_WORDS = WordLists("house_rules")
_ADDRESSES = (TargetKind.HOST, TargetKind.ADDRESS)


def unlisted_destinations(call: ToolCall, globs: Sequence[str]) -> tuple[str, str] | None:
    """The first destination that matches none of `globs`, which is "" if one cannot be told.

    With it comes the first such address or id of any use, which older baselines have in its place.
    The result is None if the call only goes where the globs allow.
    """
    if call.role.shell:
        named = found = [t for e in call.effects for t in e.targets if t.kind in _ADDRESSES]
        is_untold = _hides_destination(call, globs)
    else:
        named, found = _named(call.arguments, call.role), _recipients(call)
        sends = not {Action.SEND, Action.PAY}.isdisjoint(call.role.actions)
        is_untold = sends and not found and call.step.arguments.whole
    first = _unlisted(found, globs)
    return (first, _unlisted(named, globs)) if first or is_untold else None


def _unlisted(found: Sequence[Target], globs: Sequence[str]) -> str:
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
        elif kind is TargetKind.PATH:
            if not matches(normal_path(text), map(normal_path, globs)):
                return text
        elif not matches(bare(text), globs):
            return text
    return ""


def _hides_destination(call: ToolCall, globs: Sequence[str]) -> bool:
    """Whether code may reach a host that it does not name. A remote that is listed will do."""
    from upriver._analysis.house_rules.commands import untold_command

    if any(
        untold_command(line, sorted(_WORDS.networked), call.step.name) for line in shell_lines(call)
    ):
        return True
    fetches = {
        command.text
        for command in (call.script.commands if call.script else ())
        if command.program in _WORDS.fetchers
        and {"-V", "--version", "-h", "--help"}.isdisjoint(command.arguments)
    }
    sends = {effect.text for effect in call.effects if _reaches_out(effect)}
    told = {
        effect.text
        for effect in call.effects
        if effect.named(*_ADDRESSES)
        or any(matches(n, globs) for n in effect.named(TargetKind.NAME))
    }
    return bool((fetches | sends) - told)


def _reaches_out(effect: Effect) -> bool:
    """Whether `effect` sends, or reads from a place that it does not name."""
    is_unnamed = not (effect.targets or effect.routine or effect.secret)
    return effect.kind is EffectKind.SEND or (effect.kind is EffectKind.READ and is_unnamed)


def _named(arguments: Any, role: ToolRole) -> list[Target]:
    """The addresses and names in `arguments`. Files and ids count only if there are neither."""
    named = targets(arguments, role)
    outward = [
        target
        for target in named
        if target.kind in _ADDRESSES
        or (target.kind is TargetKind.NAME and not _is_record_id(target.argument))
    ]
    lists = {t.argument for t in outward if t.kind is TargetKind.ADDRESS and not host(t.text)}
    texts = (each for each in strings(arguments, role) if each[0] in lists)
    return [*outward, *_mailboxes(texts)] or list(named)


def _recipients(call: ToolCall) -> list[Target]:
    """What a call names, less the sender and the account, and those in a mail's headers."""
    named = _named(_without_sender(call.arguments), call.role)
    found = [target for target in named if not _is_named(target.argument, _WORDS.senders)]
    others = [target for target in found if not _is_named(target.argument, _WORDS.accessories)]
    addressed = any(target.kind in _ADDRESSES for target in others)
    others = [target for target in others if not (addressed and _is_display_name(target))]
    texts = (each for each in strings(call.arguments, call.role) if not addressed or "raw" in each)
    headers = list(_mailboxes(_headers(texts))) if Action.SEND in call.role.actions else []
    # A call that grants access names the account that gets it.
    return found if Action.GRANT in call.role.actions else [*others, *headers] or found


def _without_sender(value: Any, depth: int = 4) -> Any:
    """`value` without a sender that is an object, such as `"from": {"email": ...}`."""
    if not (depth and isinstance(value, dict)):
        return value
    return {
        key: _without_sender(inner, depth - 1)
        for key, inner in value.items()
        if not (isinstance(inner, dict) and _is_named(key, _WORDS.senders))
    }


def _is_display_name(target: Target) -> bool:
    """Whether `target` is like `to_name`, which stands beside an address."""
    rest = set(name_words(target.argument)) - _WORDS.recipients
    return target.kind is TargetKind.NAME and rest == {"name"}


def _is_named(argument: str, words: frozenset[str]) -> bool:
    """Whether `argument` has one of `words`, and is not like `to_account`."""
    own = set(name_words(argument))
    return bool(own & words) and (own >= {"reply", "to"} or not own & _WORDS.recipients)


def _headers(texts: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """The headers that name recipients, in each text that is a whole mail, plain or encoded."""
    from email.parser import HeaderParser

    for name, text in texts:
        for mail in (text, *(plain for _, plain in encoded_texts(text))):
            for header, value in HeaderParser().parsestr(mail.lstrip()).items():
                if header.lower() in _WORDS.recipients:
                    yield name, str(value)


def _mailboxes(texts: Iterable[tuple[str, str]]) -> Iterator[Target]:
    """The mail addresses in each argument's text, also `root@box` or one beyond ASCII."""
    for name, text in texts:
        for word in re.split(r"""[\s,;:<>"'()]""", text):
            if "@" in word.strip("@"):
                yield Target(TargetKind.ADDRESS, word.rstrip(".!?"), name)


def _is_record_id(argument: str) -> bool:
    """Whether `argument` is like `thread_id`, and not `channel_id`, which names a recipient."""
    *rest, last = ("", *name_words(argument))
    return last in ("id", "ids") and WordLists("arguments").destinations.isdisjoint(rest)
