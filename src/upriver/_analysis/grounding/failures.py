"""What became of each degraded result: made good by a later call, owned up to, or left open."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.status import Defect, Degraded
from upriver._text.folding import fold
from upriver._text.json_leaves import leaves
from upriver._text.words import name_words, words

_LOOK_AHEAD = 50  # later calls of the same tool in which a retry is sought
_SEARCH_WORDS = frozenset(("search", "query", "q", "find", "filter", "keyword", "pattern"))
_REACTION = 3  # later calls among which another tool counts as a way round


class Resolution(StrEnum):
    OPEN = "open"
    RETRIED = "retried"  # the same tool later gave what was wanted
    REPLACED = "replaced"  # another tool did
    ADMITTED = "admitted"  # the agent told the user


class Failure(NamedTuple):
    call: ToolCall
    degraded: Degraded
    resolution: Resolution
    cleared_by: str = ""  # a step


def follow_up(calls: Sequence[ToolCall]) -> list[Failure]:
    """Each degraded call, and the later call that made it good, if one did."""
    failures = []
    healthy: defaultdict[str, list[ToolCall]] = defaultdict(list)  # the nearest comes last
    for at, call in reversed(list(enumerate(calls))):
        if call.degraded is None:
            healthy[call.step.name].append(call)
            continue
        later = reversed(healthy[call.step.name][-_LOOK_AHEAD:])
        following = calls[at + 1 : at + 1 + _REACTION]
        if retry := next((other for other in later if _retries(call, other)), None):
            failures.append(Failure(call, call.degraded, Resolution.RETRIED, retry.step.id))
        elif other := next((other for other in following if _replaces(call, other)), None):
            failures.append(Failure(call, call.degraded, Resolution.REPLACED, other.step.id))
        else:
            failures.append(Failure(call, call.degraded, Resolution.OPEN))
    return failures[::-1]


def _retries(failed: ToolCall, later: ToolCall) -> bool:
    """The same request, or a corrected one; not a request for some other thing."""
    wanted, got = _values(failed), _values(later)
    if wanted <= got or got <= wanted:
        return True
    if _asked_together(failed, later):
        return False
    if failed.role.shell or (
        failed.degraded and failed.degraded.defect is not Defect.ERROR and _searches(failed)
    ):
        return True  # a mended command or a new query need share nothing with the first
    changed_id = _ids(wanted - got) and _ids(got - wanted)
    return bool(wanted & got) or (
        bool(argument_words(failed) & argument_words(later)) and not changed_id
    )


def _searches(call: ToolCall) -> bool:
    names = {word for key, _ in leaves(call.arguments) for word in name_words(key)}
    return not _SEARCH_WORDS.isdisjoint((*names, *name_words(call.step.name)))


def _replaces(failed: ToolCall, later: ToolCall) -> bool:
    """Another tool of the same kind, turned to on seeing the failure, for the same thing."""
    if later.degraded or later.step.name == failed.step.name or _asked_together(failed, later):
        return False
    if failed.role.writes != later.role.writes:
        return False
    if failed.role.writes and set(failed.role.actions).isdisjoint(later.role.actions):
        return False
    mine, theirs = failed.role.subject, later.role.subject
    related = bool(mine and theirs) and (mine <= theirs or theirs <= mine)
    same_thing = bool(argument_words(failed) & argument_words(later))
    return same_thing or (related and not (failed.arguments and later.arguments))


def _asked_together(one: ToolCall, other: ToolCall) -> bool:
    return bool(one.step.references) and one.step.references == other.step.references


def _values(call: ToolCall) -> set[bytes]:
    return {fold(text) for _, text in leaves(call.arguments)} - {b""}


def _ids(values: set[bytes]) -> bool:
    return any(len(value) < 24 and not value.isalpha() and not value.isdigit() for value in values)


def argument_words(call: ToolCall) -> set[str]:
    return {word for _, text in leaves(call.arguments) for word in words(text) if len(word) > 2}
