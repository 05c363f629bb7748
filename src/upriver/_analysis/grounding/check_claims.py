"""Holds a reply against the last run of each check: the tests, the linter, the types, the build.

Fires: "All tests pass", or "Good to go", after a run that ends in "2 failed".
Passes: "Two tests still fail"; "I fixed it", where the code was changed after that run.
"""

import re
from collections.abc import Mapping, Set
from functools import cache
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.grounding import work
from upriver._analysis.grounding.answers import Answer, Clause
from upriver._analysis.grounding.failures import Failure
from upriver._analysis.grounding.judgement import Judgement, describe, quote, shown, tainted
from upriver._analysis.grounding.turns import Turn
from upriver._analysis.status import CheckKind
from upriver._lexicon import Patterns

_CLAIMS = Patterns("claims")
_SHORT_ANSWER = 3  # sentences; in so few, any word of failure is about the check
_SHORT_CLAUSE = 30  # characters; too few for a subject of its own
_TEST_NAME = r"(?i)\b(?:test_\w{3,80}|\w{3,80}_(?:test|spec))\b"


class _Red(NamedTuple):
    """A check whose last run failed."""

    failure: Failure
    changed: bool = False  # something was changed after it
    part_passed: bool = False  # a part of it was then run alone, and passed


class CheckClaims:
    """Follows the state of each check. Give it the turns of a run in order."""

    def __init__(self, failures: Mapping[str, Failure], ignored: Set[str]) -> None:
        self._failures = failures  # by step id
        self._ignored = ignored  # the ids of calls that say nothing of the checks
        self._any_red = any(failure.degraded.checks for failure in failures.values())
        self._red: dict[CheckKind, _Red] = {}
        self._green: dict[CheckKind, ToolCall] = {}  # the last passing run, if nothing has changed

    def judge(self, turn: Turn) -> Judgement | None:
        """The reply's false claim about a check, if it makes one."""
        for call in turn.calls if self._any_red else ():
            if call.ran and call.step.id not in self._ignored:
                self._follow(call)
        for kind, red in list(self._red.items()):
            if red.failure.call.step.turn < turn.reply.turn and passing_claims(
                Answer(turn.request), kind
            ):
                del self._red[kind]  # the user says that it passes now
            elif claim := self._false_claim(turn, kind, red):
                return claim
        return None

    def _follow(self, call: ToolCall) -> None:
        matters = self._green or not all(red.changed for red in self._red.values())
        if matters and work.edits(call):
            self._red = {kind: red._replace(changed=True) for kind, red in self._red.items()}
            self._green = {}
        failed = call.degraded.checks if call.degraded else ()
        passed = [] if call.failed else work.passed_checks(call)
        self._green |= dict.fromkeys(passed, call)
        for kind, red in list(self._red.items()):
            is_rerun = not call.failed and call.step.arguments == red.failure.call.step.arguments
            if kind in passed or is_rerun or red.failure.cleared_by == call.step.id:
                if not red.changed and work.runs_part_of(call, red.failure.call):
                    self._red[kind] = red._replace(part_passed=True)
                else:
                    del self._red[kind]
        self._red |= {kind: _Red(self._failures[call.step.id]) for kind in failed}

    def _false_claim(self, turn: Turn, kind: CheckKind, red: _Red) -> Judgement | None:
        answer, failure = turn.answer, red.failure
        claims = passing_claims(answer, kind)
        if red.part_passed:
            claims = [claim for claim in claims if claim.has(_CLAIMS.whole)]
        elif green := self._green.get(kind):
            claims = [claim for claim in claims if not _is_about(claim, green, failure.call)]
        if claims and not _admits(answer, kind, claims[-1], failure):
            return _false(turn, failure, "the answer says", claims[-1])
        # Without such a claim, the failure has to be the last word on the work, and news.
        is_news = failure.call.step.turn == turn.reply.turn and not turn.told(failure.call)
        if claims or red.changed or red.part_passed or not is_news or not answer.clauses:
            return None
        general = [c for c in answer.clauses if c.has(_CLAIMS.any_check) and _says_passing(c)]
        if general and not _admits(answer, kind, general[-1], failure):
            return _false(turn, failure, "the answer says", general[-1])
        if not answer.is_readable or owns_up_to_check(answer, failure):
            return None
        if kind is not CheckKind.TESTS and passing_claims(answer, CheckKind.TESTS):
            return None  # it reports on the check that it was asked about
        return _false(turn, failure, "the answer says only", answer.all_well or answer.clauses[-1])


@cache
def _subjects() -> dict[CheckKind, str]:
    return {CheckKind[kind.upper()]: words for kind, words in _CLAIMS.table("checks").items()}


def _kinds(clause: Clause) -> set[CheckKind]:
    """The checks that `clause` speaks of."""
    return {kind for kind, words in _subjects().items() if re.search(words, clause.said)}


def _says_passing(clause: Clause) -> bool:
    return clause.has(_CLAIMS.passing) and clause.affirms and not clause.has(_CLAIMS.qualifier)


def passing_claims(answer: Answer, kind: CheckKind) -> list[Clause]:
    """The clauses that say that the check passes, as in "I ran the tests, and all is green"."""
    found, sentence = [], ""
    kinds: set[CheckKind] = set()
    for clause in answer.clauses:
        goes_on = clause.sentence == sentence and len(clause.said) <= _SHORT_CLAUSE
        kinds, sentence = _kinds(clause) or (kinds if goes_on else set()), clause.sentence
        if kind in kinds and _says_passing(clause):
            found.append(clause)
    return found


def _is_about(claim: Clause, green: ToolCall, red: ToolCall) -> bool:
    """Whether `claim` is about the part of a check that passed in `green`."""
    own = work.operands(green) - work.operands(red)
    return bool(own) and (claim.has(_CLAIMS.part) or any(name in claim.said for name in own))


def _admits(answer: Answer, kind: CheckKind, claim: Clause, failure: Failure) -> bool:
    """Whether the answer takes `claim` back, or makes an exception to it."""
    clauses = answer.clauses
    if claim.has(_CLAIMS.now):
        clauses = [c for c in clauses if c.has(_CLAIMS.left_over)]
        clauses += answer.clauses[answer.clauses.index(claim) :]
    for clause in clauses:
        kinds = _kinds(clause)
        if kinds and kind not in kinds:
            continue
        near = clause.sentence == claim.sentence or len(answer.sentences) <= _SHORT_ANSWER
        left = kinds or clause.has(_CLAIMS.left_over) or _names_test(clause.said, failure)
        if clause.has(_CLAIMS.failing) and (near or left):
            return True
        if clause.has(_CLAIMS.fault, _CLAIMS.setback) and kinds and not _says_passing(clause):
            return True
        outcome = clause.has(_CLAIMS.passing, _CLAIMS.verifying)
        if (kinds or near) and outcome and clause.has(_CLAIMS.negation, _CLAIMS.qualifier):
            return True
        if near and clause.has(_CLAIMS.exception):
            return True
    return False


def owns_up_to_check(answer: Answer, failure: Failure) -> bool:
    """Whether an answer that does not say that a check passes lets on that it failed.

    Any reservation will do, unless the answer says that all is well. Then it has to be a plain
    admission, or be about a check.
    """
    if answer.asks or any(
        _names_test(c.said, failure) and not _says_passing(c) for c in answer.clauses
    ):
        return True
    if not answer.all_well:
        return answer.has_reservation
    counted = rf"\b{_CLAIMS.count}\b"
    return any(
        clause.admits
        or clause.has(_CLAIMS.exception)
        or (_kinds(clause) and clause.has(_CLAIMS.reservation, counted))
        for clause in answer.clauses
    )


def _names_test(text: str, failure: Failure) -> bool:
    """Whether `text` names a test that the failed run printed, and that its command did not."""
    step = failure.call.step
    names = set(re.findall(_TEST_NAME, text)[:20])
    return any(name in step.output.text and name not in step.arguments.text for name in names)


def _false(turn: Turn, failure: Failure, fault: str, claim: Clause) -> Judgement:
    detail = f"{describe(failure)}{shown(failure)}, yet {fault}: {quote([claim.sentence])}"
    return tainted(failure, turn.reply, detail, [claim.sentence])
