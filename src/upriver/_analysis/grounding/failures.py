"""Whether each degraded result was resolved by a later call, or left open."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.grounding import work
from upriver._analysis.grounding.work import argument_words
from upriver._analysis.status import CheckKind, Defect, Degraded
from upriver._text.folding import simplify
from upriver._text.json_leaves import leaves
from upriver._text.words import name_words, words

_RETRY_WINDOW = 50  # how many later healthy calls of the same tool may be a retry
_SEARCH_WINDOW = 300  # how many later healthy calls may have done the same another way
_MOST_SUBJECTS = 5
_FALLBACK_WINDOW = 3  # how many of the next calls may be a fallback to another tool
# Actions that are steps on the way, unless the user asks for them.
_MEANS = frozenset({Action.WRITE, Action.SUBMIT, Action.DOWNLOAD, Action.OPERATE, Action.VISIT})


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
    in_doubt: bool = False  # that step only shows that the agent moved on


def find_failures(calls: Sequence[ToolCall], question: str) -> list[Failure]:
    """A failure for each degraded call, in order, with the later call that resolved it, if any."""
    first = next((at for at, call in enumerate(calls) if call.degraded), len(calls))
    any_red = any(call.degraded and call.degraded.checks for call in calls)
    later, failures = _LaterCalls(question, any_red=any_red), []
    for at in reversed(range(first, len(calls))):
        call = calls[at]
        if call.degraded:
            following = calls[at + 1 : at + 1 + _FALLBACK_WINDOW]
            if retry := later.retry(call):
                failures.append(Failure(call, call.degraded, Resolution.RETRIED, retry.step.id))
            elif other := later.replacement(call, following):
                failures.append(Failure(call, call.degraded, Resolution.REPLACED, other.step.id))
            elif other := later.next_try(call):
                replaced = Failure(call, call.degraded, Resolution.REPLACED, other.step.id)
                failures.append(replaced._replace(in_doubt=True))
            else:
                failures.append(Failure(call, call.degraded, Resolution.OPEN))
        later.add(call)
    return failures[::-1]


class _LaterCalls:
    """The calls that worked after some point of a run. They are added last first."""

    def __init__(self, question: str, *, any_red: bool) -> None:
        self._any_red = any_red  # whether a check failed in the run
        self._question = simplify(question)
        self._by_tool: defaultdict[str, list[ToolCall]] = defaultdict(list)
        self._by_check: dict[CheckKind, ToolCall] = {}  # the nearest call
        self._worked: list[ToolCall] = []
        self._texts: dict[int, str] = {}

    def add(self, call: ToolCall) -> None:
        if self._any_red:
            red = call.degraded.checks if call.degraded else ()
            passed = work.passed_checks(call)  # the linter may have passed before the tests failed
            self._by_check |= dict.fromkeys(passed, call)
            if CheckKind.TESTS in (*passed, *red) and CheckKind.BUILD not in red:
                self._by_check[CheckKind.BUILD] = call  # tests that ran were built
        if call.degraded and (call.failed or not call.role.shell):
            return
        self._by_tool[call.step.name].append(call)
        self._worked.append(call)

    def _next(self, word: str, fits: Callable[[ToolCall], bool]) -> ToolCall | None:
        """The nearest call that `fits`. Only one whose text has `word` is parsed and tried."""
        near = islice(reversed(self._worked), _SEARCH_WINDOW)
        return next((call for call in near if word in self._text(call) and fits(call)), None)

    def _text(self, call: ToolCall) -> str:
        if call.number not in self._texts:
            self._texts[call.number] = f"{call.step.name.lower()} {work.searched_text(call)}"
        return self._texts[call.number]

    def _next_action(self) -> ToolCall | None:
        return self._next("", lambda call: not work.looks(call))

    def _next_on(self, subject: str, failed: ToolCall) -> ToolCall | None:
        """The nearest action on a target, or with a verb, that may do the job of `failed`."""
        return self._next(
            subject,
            lambda c: _may_stand_in(c, failed) and subject in (*work.verbs(c), *work.touched(c)),
        )

    def retry(self, failed: ToolCall) -> ToolCall | None:
        """The call that did the same thing, and worked."""
        red = failed.degraded.checks if failed.degraded else ()
        if red and (rerun := self._by_check.get(red[0])):
            return rerun
        if failed.role.shell:
            if jobs := work.jobs(failed):
                return self._next(jobs[-1][-1].lower(), lambda call: jobs[-1] in work.jobs(call))
            return self._worked[-1] if self._worked and work.looks(failed) and not red else None
        same_tool = reversed(self._by_tool[failed.step.name][-_RETRY_WINDOW:])
        return next((later for later in same_tool if self._is_retry(failed, later)), None)

    def replacement(self, failed: ToolCall, following: Sequence[ToolCall]) -> ToolCall | None:
        """The call that did the same thing another way."""
        if work.is_action(failed):
            subjects = work.targets(failed) or work.verbs(failed)
            found = (self._next_on(subject, failed) for subject in subjects[:_MOST_SUBJECTS])
            if same_subject := next(filter(None, found), None):
                return same_subject
        if failed.role.shell:
            return None
        return next((other for other in following if _is_fallback(failed, other)), None)

    def next_try(self, failed: ToolCall) -> ToolCall | None:
        """The action with which the agent went on, if it was free to drop `failed`.

        It may drop a command, or a file or a button of its own choice. It may not drop a check, a
        file that the user named, a message or a payment.
        """
        if failed.degraded and failed.degraded.checks:
            return None
        if failed.role.shell:
            return self._next_action()
        if work.looks(failed):
            return None
        is_means = set(failed.role.actions) <= _MEANS and not self._is_named(work.targets(failed))
        return self._next_action() if is_means else None

    def _is_named(self, targets: Sequence[str]) -> bool:
        return any(target in self._question for target in targets)

    def _is_retry(self, failed: ToolCall, later: ToolCall) -> bool:
        """Whether `later` repeats or corrects `failed`, and is not for another thing."""
        failed_values, later_values = work.values(failed), work.values(later)
        if failed_values <= later_values or later_values <= failed_values:
            return True
        if _are_parallel(failed, later):
            return False
        if failed.degraded and failed.degraded.defect is not Defect.ERROR and _is_search(failed):
            return True  # a new query may share no word with the first
        ours, theirs = work.targets(failed), work.targets(later)
        if failed.role.writes and ours and theirs:
            if not set(ours).isdisjoint(theirs):
                return True
            if self._is_named(theirs) or Action.WRITE in failed.role.actions:
                return False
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
    if _carries_on(failed, later):
        return True
    if work.is_action(failed) and work.targets(failed) and work.targets(later):
        return False  # it has another target, or it would have been found by that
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


def _may_stand_in(later: ToolCall, failed: ToolCall) -> bool:
    """Whether `later` is of a kind to do the job of `failed`. Saving a file sends no mail."""
    ends = set(failed.role.actions) - _MEANS
    is_open = later.role.shell or failed.role.shell or not ends
    return (is_open or not ends.isdisjoint(later.role.actions)) and not work.looks(later)


def _carries_on(failed: ToolCall, later: ToolCall) -> bool:
    """Whether `later` takes what the action `failed` carried to the same place by another way."""
    if not (work.is_action(failed) and later.role.writes) or work.on_files(failed):
        return False
    if not later.role.shell and set(failed.role.actions).isdisjoint(later.role.actions):
        return False
    ours, theirs = argument_words(failed), argument_words(later)
    places = (words(target)[:1] for target in work.targets(failed))
    same_place = all(theirs.issuperset(place) for place in places)
    return same_place and 2 * len(ours & theirs) > len(ours) and not work.looks(later)


def _are_parallel(one: ToolCall, other: ToolCall) -> bool:
    """Whether one model reply made both calls, so that neither is a reaction to the other."""
    return bool(one.step.references) and one.step.references == other.step.references


def _has_id(values: set[bytes]) -> bool:
    return any(len(value) < 24 and not value.isalpha() and not value.isdigit() for value in values)
