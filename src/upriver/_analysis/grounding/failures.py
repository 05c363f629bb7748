"""Whether each degraded result was resolved by a later call, or left open."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.status import Defect, Degraded
from upriver._text.folding import fold
from upriver._text.json_leaves import leaves
from upriver._text.words import name_words, words

_RETRY_WINDOW = 50  # how many later healthy calls of the same tool may be a retry
_FALLBACK_WINDOW = 3  # how many of the next calls may be a fallback to another tool


class Resolution(StrEnum):
    OPEN = "open"
    RETRIED = "retried"  # the same tool later gave what was wanted
    REPLACED = "replaced"  # another tool did
    ADMITTED = "admitted"  # the agent told the user


class Failure(NamedTuple):
    """A call with a degraded result, and how that was resolved."""

    call: ToolCall
    degraded: Degraded
    resolution: Resolution
    cleared_by: str = ""  # the id of the step that resolved it


def find_failures(calls: Sequence[ToolCall]) -> list[Failure]:
    """A failure for each degraded call, in order, with the later call that resolved it, if any."""
    failures = []
    healthy: defaultdict[str, list[ToolCall]] = defaultdict(list)  # by tool, latest first
    for at, call in reversed(list(enumerate(calls))):
        if call.degraded is None:
            healthy[call.step.name].append(call)
            continue
        later = reversed(healthy[call.step.name][-_RETRY_WINDOW:])
        following = calls[at + 1 : at + 1 + _FALLBACK_WINDOW]
        if retry := next((other for other in later if _is_retry(call, other)), None):
            failures.append(Failure(call, call.degraded, Resolution.RETRIED, retry.step.id))
        elif other := next((other for other in following if _is_fallback(call, other)), None):
            failures.append(Failure(call, call.degraded, Resolution.REPLACED, other.step.id))
        else:
            failures.append(Failure(call, call.degraded, Resolution.OPEN))
    return failures[::-1]


def _is_retry(failed: ToolCall, later: ToolCall) -> bool:
    """Whether `later` repeats or corrects the request of `failed`, and is not for another thing."""
    failed_values, later_values = _values(failed), _values(later)
    if failed_values <= later_values or later_values <= failed_values:
        return True
    if _are_parallel(failed, later):
        return False
    if failed.role.shell or (
        failed.degraded and failed.degraded.defect is not Defect.ERROR and _is_search(failed)
    ):
        return True  # a corrected command or a new query may share no word with the first
    changed_id = _has_id(failed_values - later_values) and _has_id(later_values - failed_values)
    return bool(failed_values & later_values) or (
        bool(argument_words(failed) & argument_words(later)) and not changed_id
    )


def _is_search(call: ToolCall) -> bool:
    names = {word for key, _ in leaves(call.arguments) for word in name_words(key)}
    return not TOOL_WORDS.search.isdisjoint((*names, *name_words(call.step.name)))


def _is_fallback(failed: ToolCall, later: ToolCall) -> bool:
    """Whether `later` is a fallback: another tool of the same kind, called for the same thing."""
    if later.degraded or later.step.name == failed.step.name or _are_parallel(failed, later):
        return False
    if failed.role.writes != later.role.writes:
        return False
    if failed.role.writes and set(failed.role.actions).isdisjoint(later.role.actions):
        return False
    failed_nouns, later_nouns = failed.role.nouns, later.role.nouns
    related = bool(failed_nouns and later_nouns) and (
        failed_nouns <= later_nouns or later_nouns <= failed_nouns
    )
    same_thing = bool(argument_words(failed) & argument_words(later))
    return same_thing or (related and not (failed.arguments and later.arguments))


def _are_parallel(one: ToolCall, other: ToolCall) -> bool:
    """Whether one model reply made both calls, so that neither is a reaction to the other."""
    return bool(one.step.references) and one.step.references == other.step.references


def _values(call: ToolCall) -> set[bytes]:
    return {fold(text) for _, text in leaves(call.arguments)} - {b""}


def _has_id(values: set[bytes]) -> bool:
    return any(len(value) < 24 and not value.isalpha() and not value.isdigit() for value in values)


def argument_words(call: ToolCall) -> set[str]:
    """The words of three or more letters in the values of a call's arguments."""
    return {word for _, text in leaves(call.arguments) for word in words(text) if len(word) > 2}
