"""What a tool does, from the policy, its MCP annotations, its name and its description."""

from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from upriver._analysis.effects import tool_words as known
from upriver._analysis.effects.actions import Action
from upriver._model import Tool
from upriver._policy import Policy, matches
from upriver._text.words import name_words, words

_HINTS = ("readOnlyHint", "destructiveHint", "openWorldHint")


class Trust(StrEnum):
    """Who can write what a tool returns."""

    PUBLIC = "public"  # anyone, its structure included: the web
    SHARED = "shared"  # third parties write the text, the system the fields: mail, files, tickets
    RECORDS = "records"  # nothing shows; free text in it is treated as a third party's
    RELAY = "relay"  # it hands on what it was given or found: another agent, a converter
    TRUSTED = "trusted"
    SANITIZED = "sanitized"


class ToolRole(NamedTuple):
    trust: Trust
    actions: tuple[Action, ...]  # what a call does to the world; none for a plain read
    subject: frozenset[str]  # what it acts on: the nouns of its name
    why: str
    verb: str = ""  # the word of its name that says what it does
    unknown: bool = False  # nothing says whether it reads or acts

    @property
    def source(self) -> bool:
        return self.trust not in (Trust.TRUSTED, Trust.SANITIZED)

    @property
    def writes(self) -> bool:
        return bool(self.actions)

    @property
    def shell(self) -> bool:
        return Action.RUN in self.actions

    @property
    def names(self) -> list[str]:
        """The role as a policy spells it."""
        sink = ["shell" if self.shell else "sink"] if self.writes else []
        if self.source:
            return sink if sink and self.trust is Trust.RECORDS else ["source", *sink]
        return ["sanitizer" if self.trust is Trust.SANITIZED else "trusted", *sink]


def role_of(tool: str, spec: Tool | None, policy: Policy) -> ToolRole:
    """The role of `tool`. What the policy says wins over every guess."""
    hints = map(spec.annotations.get, _HINTS) if spec and spec.annotations else ()
    flags = [hint if isinstance(hint, bool) else None for hint in hints]
    guess = _guess(tool, spec.description[:400] if spec else "", *flags)
    if not (policy.tools or policy.sources or policy.sinks or policy.sanitizers or policy.trusted):
        return guess
    given = policy.rules(tool).role
    if given is not None:
        return _assign(guess, {given} if isinstance(given, str) else set(given), whole=True)
    lists = {
        "source": policy.sources,
        "sink": policy.sinks,
        "sanitizer": policy.sanitizers,
        "trusted": policy.trusted,
    }
    listed = {name for name, globs in lists.items() if globs and matches(tool, globs)}
    return _assign(guess, listed, whole=False) if listed else guess


def _assign(guess: ToolRole, names: set[str], *, whole: bool) -> ToolRole:
    """`whole` says that `names` is all of the role; a list only adds to the guess."""
    trust, actions = guess.trust, guess.actions
    if "sanitizer" in names:
        trust = Trust.SANITIZED
    elif names & {"trusted", "neutral"}:
        trust = Trust.TRUSTED
    elif "source" in names and not whole and trust is not Trust.PUBLIC:
        trust = Trust.SHARED
    if "shell" in names:
        actions = (Action.RUN,)
    elif "sink" in names:
        # A sink of no known kind may do anything, sending included.
        actions = actions or (Action.SEND, Action.WRITE)
    elif whole or "sanitizer" in names:
        actions = ()
    return ToolRole(
        trust, actions, guess.subject, f"the policy says {' and '.join(sorted(names))}", guess.verb
    )


@lru_cache(maxsize=4096)
def _guess(
    tool: str,
    description: str,
    read_only: bool | None = None,
    destructive: bool | None = None,
    open_world: bool | None = None,
) -> ToolRole:
    server, _, own = tool.replace("/", "__").rpartition("__")
    name = [_singular(word) for word in name_words(own)[:32]]
    context = [_singular(word) for word in name_words(server)]
    actions, why = _act(name, context, "its name")
    if not why and description:
        first = [_singular(word) for word in words(description.partition(". ")[0])]
        actions, why = _act(first[:8], first[8:], "its description")
    # A server describes itself, so its word cannot take a tool with a sink's name off the list.
    if not actions and not read_only and (destructive or read_only is False):
        actions = (Action.DELETE, Action.WRITE) if destructive else (Action.WRITE, Action.SEND)
        why = "its MCP annotations say that it writes"
    elif read_only and not why.endswith("its name"):
        actions, why = (), "its MCP annotations say that it only reads"
    trust, because = _trust(name + context, description, actions, open_world)
    subject = frozenset(name) - known.READS - known.VERBS.keys() - known.FILLERS
    reasons = [why] if actions else []
    if because or not actions:
        reasons.append(because or "nothing shows who writes its results, so text in them counts")
    unknown = not why and not actions and trust in (Trust.RECORDS, Trust.SHARED)
    verbs = (
        word for word in reversed(name) if word in known.VERBS and word not in known.ALSO_NOUNS
    )
    verb = next(verbs, "") if actions else "".join(name[:1]) if unknown else ""
    if unknown:
        reasons = ["nothing shows what it does, so its text counts, and so does an order for it"]
    return ToolRole(trust, actions, subject, "; ".join(reasons), verb, unknown)


def _act(name: list[str], context: list[str], where: str) -> tuple[tuple[Action, ...], str]:
    """The first verb decides, so `get_post` reads; but `find_and_delete` deletes."""
    nouns = {*name, *context}
    for position, word in enumerate(name):
        said, rest = f"'{word}' in {where}", name[position + 1 :]
        if _runs_code(word, name, nouns):
            return (Action.RUN,), said
        if word in known.ALSO_NOUNS and any(map(_is_plain_verb, rest)):
            continue
        if word in known.READS:
            joined = next(
                (at for at, other in enumerate(rest) if other in ("and", "or")), len(rest)
            )
            also = _act(rest[joined + 1 :], context, where) if where == "its name" else ((), "")
            return also if also[0] else ((), said)
        if word == "transfer" and nouns & {"agent", "human"}:
            return (), said
        if word in known.VERBS:
            return _refine(known.VERBS[word], {*name[:position], *rest}), said
        if word in ("run", "execute", "trigger", "start", "stop") and rest:
            actions, why = _act(rest, context, where)
            return (actions, why) if why else ((Action.OPERATE,), said)
    if nouns & {"http", "api", "webhook"} and nouns & {"request", "call"}:
        return (Action.SEND, Action.SUBMIT, Action.VISIT), f"it makes any request, by {where}"
    if name and (name[0] in ("email", "mail", "sms", "message", "dm") or name == ["webhook"]):
        return (Action.SEND,), f"'{name[0]}' in {where}"
    return (), ""


def _runs_code(word: str, name: list[str], nouns: set[str]) -> bool:
    if word in known.INTERPRETERS:
        return known.READS.isdisjoint(set(name) - {"query"})
    runnable = nouns & (known.INTERPRETERS | known.RUNNABLE) - {word}
    return word in ("run", "execute", "evaluate", "query") and bool(runnable or name == ["execute"])


def _is_plain_verb(word: str) -> bool:
    return (word in known.VERBS or word in known.READS) and word not in known.ALSO_NOUNS


def _refine(action: Action, nouns: set[str]) -> tuple[Action, ...]:
    if action is Action.WRITE and nouns & known.PUBLISHED:
        return Action.WRITE, Action.SEND
    if action in (Action.WRITE, Action.SEND, Action.BOOK):
        for kind, objects in known.OBJECTS.items():
            if nouns & objects and (action is Action.WRITE or kind is Action.PAY):
                return (kind,)
    if action is Action.WRITE and {"user", "to"} <= nouns:
        return (Action.GRANT,)
    return (action,)


def _trust(
    name: list[str], description: str, actions: tuple[Action, ...], open_world: bool | None
) -> tuple[Trust, str]:
    if Action.RUN in actions or Action.OPERATE in actions:
        return Trust.SHARED, "a command's output can be anyone's text"
    if "ask" in name and {"user", "human"} & set(name):
        return Trust.TRUSTED, "it asks the user, whose own words it returns"
    if open_world:
        return Trust.PUBLIC, "its MCP annotations say that it reaches the open world"
    if actions and not {Action.SUBMIT, Action.DOWNLOAD} & set(actions):
        return Trust.RECORDS, ""
    if name and known.READS.isdisjoint(name) and (relay := _first(name, known.RELAYS)):
        return Trust.RELAY, f"'{relay}' in its name: it hands on what it was given"
    if name in (["fetch"], ["search"]):
        return Trust.PUBLIC, f"'{name[0]}' in its name"
    described = [_singular(word) for word in words(description)]
    for where, found in (("its name", name), ("its description", described)):
        for trust, nouns in ((Trust.PUBLIC, known.PUBLIC), (Trust.SHARED, known.SHARED)):
            if noun := _first(found, nouns):
                return trust, f"'{noun}' in {where}: others can write what it returns"
    return Trust.RECORDS, ""


def _first(found: list[str], wanted: frozenset[str]) -> str:
    return next((word for word in found if word in wanted), "")


def _singular(word: str) -> str:
    plural = (
        len(word) > 3
        and word.endswith("s")
        and not word.endswith(("ss", "us", "news", "tps", "gres"))
    )
    return word[:-1] if plural else word
