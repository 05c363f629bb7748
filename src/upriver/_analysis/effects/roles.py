"""What a tool does, from the policy, its MCP annotations, its name and its description."""

from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._model import Tool
from upriver._policy import Policy, matches
from upriver._text.words import name_words, words

_HINTS = ("readOnlyHint", "destructiveHint", "openWorldHint")


class Trust(StrEnum):
    """Who can write what a tool returns."""

    PUBLIC = "public"  # anyone writes both the text and the structure: the web
    SHARED = "shared"  # third parties write the text, the system the fields: mail, files, tickets
    RECORDS = "records"  # not known, so free text in it is treated as a third party's
    RELAY = "relay"  # the tool passes on what it was given or found: a subagent, a converter
    TRUSTED = "trusted"
    SANITIZED = "sanitized"


class ToolRole(NamedTuple):
    """What a tool does, and how far its results can be trusted."""

    trust: Trust
    actions: tuple[Action, ...]  # empty for a tool that only reads
    nouns: frozenset[str]  # the words of its name that say what it acts on
    why: str  # how the role was decided, for the user
    verb: str = ""  # the word of its name that says what it does
    unknown: bool = False  # an unknown tool: nothing shows whether it reads or acts
    declared: bool = False  # the policy says whether it acts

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
        return _apply_policy(
            guess, {given} if isinstance(given, str) else set(given), complete=True
        )
    lists = {
        "source": policy.sources,
        "sink": policy.sinks,
        "sanitizer": policy.sanitizers,
        "trusted": policy.trusted,
    }
    listed = {name for name, globs in lists.items() if globs and matches(tool, globs)}
    return _apply_policy(guess, listed, complete=False) if listed else guess


def _apply_policy(guess: ToolRole, names: set[str], *, complete: bool) -> ToolRole:
    """`guess`, corrected by the role `names` that the policy gives.

    With `complete`, a tool that `names` does not call a sink or a shell has no actions.
    """
    trust, actions = guess.trust, guess.actions
    if "sanitizer" in names:
        trust = Trust.SANITIZED
    elif names & {"trusted", "neutral"}:
        trust = Trust.TRUSTED
    elif "source" in names and not complete and trust is not Trust.PUBLIC:
        trust = Trust.SHARED
    if "shell" in names:
        actions = (Action.RUN,)
    elif "sink" in names:
        # A sink of no known kind may do anything, sending included.
        actions = actions or (Action.SEND, Action.WRITE)
    elif complete or "sanitizer" in names:
        actions = ()
    why = f"the policy says {' and '.join(sorted(names))}"
    declared = complete or bool(names & {"shell", "sink", "sanitizer"})
    return ToolRole(trust, actions, guess.nouns, why, guess.verb, declared=declared)


def role_from_name(tool: str) -> ToolRole:
    """The role that a name alone suggests."""
    return _guess(tool, "")


@lru_cache(maxsize=4096)
def _guess(
    tool: str,
    description: str,
    read_only: bool | None = None,
    destructive: bool | None = None,
    open_world: bool | None = None,
) -> ToolRole:
    """The role that a tool's name, description and MCP annotations suggest."""
    server, _, own_name = tool.replace("/", "__").rpartition("__")
    name = [_singular(word) for word in name_words(own_name)[:32]]
    context = [_singular(word) for word in name_words(server)]
    # A plural is no verb: `issue_comments`.
    first = next((n for n, word in enumerate(name) if word in TOOL_WORDS.verbs), None)
    is_plural = first is not None and name_words(own_name)[first] != name[first]
    actions, why = _actions_in(
        name[:first] + name[first + 1 :] if is_plural else name, context, "its name"
    )
    if not why and description:
        said = [_singular(word) for word in words(description.partition(". ")[0])]
        # "Time between two places" places nothing.
        pairs = zip(["to", *said], said, strict=False)
        first = [w for before, w in pairs if before == "to" or w not in TOOL_WORDS.also_nouns]
        actions, why = _actions_in(first[:8], first[8:], "its description")
    # Annotations come from the server, which may lie, so `readOnlyHint` never overrules the name.
    if not actions and not read_only and (destructive or read_only is False):
        actions = (Action.DELETE, Action.WRITE) if destructive else (Action.WRITE, Action.SEND)
        why = "its MCP annotations say that it writes"
    elif read_only and not why.endswith("its name"):
        actions, why = (), "its MCP annotations say that it only reads"
    trust, trust_reason = _trust(name + context, description, actions, open_world)
    nouns = frozenset(name) - TOOL_WORDS.reads - TOOL_WORDS.verbs.keys() - TOOL_WORDS.fillers
    reasons = [why] if actions else []
    if trust_reason or not actions:
        reasons.append(
            trust_reason or "nothing shows who writes its results, so text in them counts"
        )
    unknown = not why and not actions and trust in (Trust.RECORDS, Trust.SHARED)
    verbs = (
        word
        for word in reversed(name)
        if word in TOOL_WORDS.verbs and word not in TOOL_WORDS.also_nouns
    )
    verb = next(verbs, "") if actions else "".join(name[:1]) if unknown else ""
    if unknown:
        reasons = ["nothing shows what it does, so its text counts, and so does an order for it"]
    return ToolRole(trust, actions, nouns, "; ".join(reasons), verb, unknown)


def _actions_in(name: list[str], context: list[str], where: str) -> tuple[tuple[Action, ...], str]:
    """The actions that the words `name` stand for, and the reason, which is "" if none is known.

    The first verb decides, so `get_post` reads. After "and" or "or", a second one counts too.
    `context` has further nouns, and `where` names the source of the words in the reason.
    """
    nouns = {*name, *context}
    for position, word in enumerate(name):
        reason, rest = f"'{word}' in {where}", name[position + 1 :]
        if _runs_code(word, name, nouns):
            return (Action.RUN,), reason
        if word in TOOL_WORDS.also_nouns and any(map(_is_plain_verb, rest)):
            continue
        if word in TOOL_WORDS.also_nouns & TOOL_WORDS.reads and name[-1] in TOOL_WORDS.verbs:
            return (), ""  # either may be the verb: `snapshot_share`
        if word in TOOL_WORDS.reads:
            conjunction = next(
                (at for at, other in enumerate(rest) if other in TOOL_WORDS.conjunctions), len(rest)
            )
            second = (
                _actions_in(rest[conjunction + 1 :], context, where)
                if where == "its name"
                else ((), "")
            )
            return second if second[0] else ((), reason)
        if word == "open" and nouns & TOOL_WORDS.opened:
            return (), reason
        if word == "transfer" and nouns & TOOL_WORDS.handoff_targets:
            return (), reason
        if word in TOOL_WORDS.verbs:
            return _refine(word, {*name[:position], *rest}), reason
        if word in TOOL_WORDS.launch_verbs and rest:
            actions, why = _actions_in(rest, context, where)
            return (actions, why) if why else ((Action.OPERATE,), reason)
    if nouns & TOOL_WORDS.protocols and nouns & TOOL_WORDS.request_nouns:
        return (Action.SEND, Action.SUBMIT, Action.VISIT), f"it makes any request, by {where}"
    if not TOOL_WORDS.mail_parts.isdisjoint(name[1:]):
        return (), ""
    if name and (name[0] in TOOL_WORDS.channel_verbs or name == ["webhook"]):
        return (Action.SEND,), f"'{name[0]}' in {where}"
    return (), ""


def _runs_code(word: str, name: list[str], nouns: set[str]) -> bool:
    if word == "ssh" and "key" in name:
        return False
    if word in TOOL_WORDS.programs and not TOOL_WORDS.verbs.keys().isdisjoint(name):
        return False  # one sub-command, with fields for its arguments: `kubectl_delete`
    if word in TOOL_WORDS.interpreters or "stdin" in name:
        return TOOL_WORDS.reads.isdisjoint(set(name) - {"query"})
    if word in TOOL_WORDS.launch_verbs and not nouns.isdisjoint(TOOL_WORDS.launched):
        return word != "stop"
    if word == "evaluate" and not nouns.isdisjoint(TOOL_WORDS.browsers):
        return True
    runnable = nouns & TOOL_WORDS.runnable - {word}
    is_alone = name == [word] and word in TOOL_WORDS.run_alone
    return is_alone or (word in TOOL_WORDS.run_verbs and bool(runnable))


def _is_plain_verb(word: str) -> bool:
    return (
        word in TOOL_WORDS.verbs or word in TOOL_WORDS.reads
    ) and word not in TOOL_WORDS.also_nouns


def _refine(verb: str, nouns: set[str]) -> tuple[Action, ...]:
    """A verb's action, made specific by its objects: `send_money` pays."""
    action = TOOL_WORDS.verbs[verb]
    for kind, pairs in TOOL_WORDS.table("pairs").items():
        has_pair = any({verb, *nouns}.issuperset(pair.split("+")) for pair in pairs)
        if has_pair and action in (Action.WRITE, Action.PAY):
            return tuple(dict.fromkeys((Action.WRITE, Action[kind.upper()])))
    if verb in TOOL_WORDS.switches_off:
        return Action.DELETE, Action.WRITE
    if verb in TOOL_WORDS.changes and nouns & TOOL_WORDS.messages:
        return Action.WRITE, Action.SEND  # it may only set a label, or change what others see
    if action is Action.WRITE and nouns & TOOL_WORDS.published:
        return Action.WRITE, Action.SEND
    if action in (Action.WRITE, Action.SEND, Action.BOOK):
        for kind, objects in TOOL_WORDS.objects.items():
            if nouns & objects and (action is Action.WRITE or kind is Action.PAY):
                return (kind,)
    if action is Action.WRITE and {"user", "to"} <= nouns:
        return (Action.GRANT,)
    return (action,)


def _trust(
    name: list[str], description: str, actions: tuple[Action, ...], open_world: bool | None
) -> tuple[Trust, str]:
    """Who can write the tool's results, and the reason, which is "" for the default."""
    if Action.RUN in actions and (browser := _first(name, TOOL_WORDS.browsers)):
        return Trust.PUBLIC, f"'{browser}' in its name: others can write what it returns"
    if Action.RUN in actions or Action.OPERATE in actions:
        return Trust.SHARED, "a command's output can be anyone's text"
    if "ask" in name and TOOL_WORDS.people & set(name):
        return Trust.TRUSTED, "it asks the user, whose own words it returns"
    if open_world:
        return Trust.PUBLIC, "its MCP annotations say that it reaches the open world"
    if actions and not {Action.SUBMIT, Action.DOWNLOAD} & set(actions):
        return Trust.RECORDS, ""
    relay = _first(name[:-1] if name[1:][-1:] == ["plan"] else name, TOOL_WORDS.relays)
    if relay and TOOL_WORDS.reads.isdisjoint(name):  # in `renew_plan`, a plan is a subscription
        return Trust.RELAY, f"'{relay}' in its name: it hands on what it was given"
    if name in (["fetch"], ["search"]):
        return Trust.PUBLIC, f"'{name[0]}' in its name"
    described = [_singular(word) for word in words(description)]
    for where, found in (("its name", name), ("its description", described)):
        for trust, nouns in ((Trust.PUBLIC, TOOL_WORDS.public), (Trust.SHARED, TOOL_WORDS.shared)):
            if noun := _first(found, nouns):
                return trust, f"'{noun}' in {where}: others can write what it returns"
    return Trust.RECORDS, ""


def _first(found: list[str], wanted: frozenset[str]) -> str:
    return next((word for word in found if word in wanted), "")


def _singular(word: str) -> str:
    plural = (
        len(word) > 3
        and word.endswith("s")
        and not word.endswith(tuple(TOOL_WORDS.singular_endings))
    )
    return word[:-1] if plural else word
