"""What a call really asks for, where its arguments name a tool, a sub-command or a method."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.roles import ToolRole, role_from_name
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._lexicon import WordLists
from upriver._text.lenient_json import parse
from upriver._text.words import name_words

_NAMES = WordLists("arguments")
_MOST_DISPATCHERS = 4
_METHODS = {
    **dict.fromkeys(("GET", "HEAD", "OPTIONS"), ()),
    **dict.fromkeys(("POST", "PUT", "PATCH"), (Action.SEND, Action.SUBMIT)),
    "DELETE": (Action.DELETE,),
}


class Invocation(NamedTuple):
    """A call without its dispatcher, with the role that this one call has."""

    tool: str
    arguments: Any
    role: ToolRole


def invocation_of(tool: str, arguments: Any, role: ToolRole) -> Invocation:
    """The call that a dispatcher passes on, with the actions of its sub-command or HTTP method."""
    call = Invocation(tool, arguments, role)
    if role.declared and not role.writes:
        return call
    for _ in range(_MOST_DISPATCHERS):
        if not (inner := _dispatched(call)):
            break
        call = inner
    if call.role.shell or not isinstance(call.arguments, dict):
        return call
    for name, value in call.arguments.items():
        chooses = isinstance(value, str) and str(name).lower() in _NAMES.subcommands
        if chooses and re.fullmatch(r"[A-Za-z][\w.-]{0,63}", value):
            return call._replace(role=_role_with(call, name.lower(), value))
    if call.role.actions == (Action.WRITE,):
        for kind in _resource_kinds(call.arguments):
            if role_from_name(f"create_{kind}").actions == (Action.GRANT,):
                why = f"it writes a {kind}"
                return call._replace(role=call.role._replace(actions=(Action.GRANT,), why=why))
    return call


def _resource_kinds(arguments: dict[Any, Any]) -> Iterator[str]:
    """The kinds of thing that a general tool is to write, such as a Kubernetes `RoleBinding`."""
    for name, value in arguments.items():
        if isinstance(value, str) and str(name).lower() in _NAMES.resource_kinds:
            yield from re.findall(r"\A[A-Za-z]{1,40}\Z", value)
        elif isinstance(value, str) and str(name).lower() in _NAMES.manifests:
            yield from dict.fromkeys(re.findall(r"(?m)^kind: *([A-Za-z]{1,40})\b", value))


@lru_cache(maxsize=4096)
def own_words(tool: str) -> tuple[str, ...]:
    """The words of a tool's name, without its server's."""
    return name_words(tool.replace("/", "__").rpartition("__")[2])


def is_file_search(tool: str) -> bool:
    return not TOOL_WORDS.file_searches.isdisjoint(own_words(tool))


def _dispatched(call: Invocation) -> Invocation | None:
    if not isinstance(call.arguments, dict):
        return None
    if not TOOL_WORDS.dispatchers.issuperset(own_words(call.tool)):
        return None
    given = {str(name).lower(): value for name, value in call.arguments.items()}
    tool = next((given[name] for name in sorted(given.keys() & _NAMES.inner_tools)[::-1]), None)
    if not isinstance(tool, str) or not tool:
        return None
    rest = {name: value for name, value in call.arguments.items() if value is not tool}
    arguments = next((given[name] for name in sorted(given.keys() & _NAMES.inner_arguments)), rest)
    arguments = parse(arguments) if isinstance(arguments, str) else arguments
    return Invocation(tool, arguments, role_from_name(tool[:200]))


def _role_with(call: Invocation, name: str, value: str) -> ToolRole:
    role, words = call.role, own_words(call.tool)
    # A tool whose name says what it does is not made harmless by `mode="preview"`.
    general = role.unknown or not TOOL_WORDS.multipurpose.isdisjoint(words)
    why = f"its {name} is '{value}'"
    if name == "method" and (actions := _METHODS.get(value.upper())) is not None:
        if actions or general or not role.writes:
            return role._replace(actions=actions, unknown=False, why=why)
        return role
    chosen = role_from_name(value)
    if chosen.writes and (general or name != "mode"):
        actions = role_from_name("_".join((value, *sorted(role.nouns)))).actions or chosen.actions
        actions = actions if general else tuple(dict.fromkeys((*role.actions, *actions)))
        return role._replace(actions=actions, verb=chosen.verb, unknown=False, why=why)
    if general and name != "mode" and not chosen.unknown:
        return role._replace(actions=(), verb="", unknown=False, why=why)
    return role
