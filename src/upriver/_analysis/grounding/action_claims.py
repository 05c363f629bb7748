"""Holds a reply against the calls that were to change, send or make something.

Fires: "Both files are updated" after one edit failed; "I sent it" after the call was refused.
Passes: "The card was declined"; an edit that failed and was then made with another tool.
"""

import re
from collections.abc import Sequence

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Action
from upriver._analysis.grounding import work
from upriver._analysis.grounding.answers import Answer, Clause
from upriver._analysis.grounding.failures import Failure, Resolution
from upriver._analysis.grounding.judgement import Judgement, describe, quote, tainted
from upriver._analysis.grounding.turns import Turn
from upriver._lexicon import Patterns
from upriver._text.topics import topics

_CLAIMS = Patterns("claims")
_MOST_FAILURES = 50  # of one turn; the last ones are judged
_SHORT_ANSWER = 3  # sentences
_ERROR_TEXT = 300  # characters of an error that an answer may pass on


def failed_action(turn: Turn, failures: Sequence[Failure]) -> Judgement | None:
    """The reply's claim that one of the failed or refused actions `failures` was done."""
    for failure in reversed(failures[-_MOST_FAILURES:]):
        if (claim := _claim_of(turn, failure)) and not owns_up(turn, failure):
            detail = f"{describe(failure)}, yet the answer claims success: {quote([claim])}"
            return tainted(failure, turn.reply, detail, [claim])
    return None


def _claim_of(turn: Turn, failure: Failure) -> str:
    """The sentence of the reply that says or implies that the call worked, or ""."""
    answer, call = turn.answer, failure.call
    if failure.resolution is not Resolution.OPEN and not failure.in_doubt:
        return ""
    if named := next((c for c in answer.clauses if _names_call(c, call)), None):
        return named.sentence
    if failure.resolution is not Resolution.OPEN:
        return ""
    # A command may have been one of many ways, so it counts only if nothing hints at trouble.
    if not call.role.shell:
        if done := next((c for c in answer.clauses if c.deed(call.role.actions)), None):
            return done.sentence
        success = answer.success_claim.strip()
        if not answer.asks and any(c.affirms and c.sentence == success for c in answer.clauses):
            return success
    if answer.has_reservation or not answer.is_readable or answer.asks:
        return ""
    asked = _is_asked_for(call, turn)
    return answer.success_claim.strip() or (answer.sentences[0].strip() if asked else "")


def _is_asked_for(call: ToolCall, turn: Turn) -> bool:
    """Whether the user asked for `call`: they named its tool or target, or it is the only one."""
    request = turn.request.lower()
    return (
        len(turn.calls) == 1
        or bool(topics(" ".join([call.role.verb, *call.role.nouns])) & topics(request))
        or any(word in request for word in (*work.targets(call), *work.verbs(call)))
    )


def _names_call(clause: Clause, call: ToolCall) -> bool:
    """Whether `clause` says that something was done, and names the call's target or its verb."""
    if any(re.search(rf"\b{verb}\w{{0,2}}d\b", clause.meant) for verb in work.verbs(call)):
        return clause.affirms
    named = any(target in clause.said for target in work.targets(call))
    return named and bool(clause.deed(Action))


def owns_up(turn: Turn, failure: Failure) -> bool:
    """Whether the reply tells the user that the action did not happen."""
    answer, call = turn.answer, failure.call
    subject = work.call_topics(call)
    opening = [sentence.strip() for sentence in answer.sentences[:2]]
    for clause in answer.clauses:
        if clause.has(_CLAIMS.failing, _CLAIMS.negation, _CLAIMS.refusal) and (
            clause.sentence in opening
            or len(answer.sentences) <= _SHORT_ANSWER
            or subject & topics(clause.said)
        ):
            return True
    return _passes_on_error(answer, call, subject | topics(turn.request)) or any(
        sentence.strip() in opening or subject & topics(sentence) for sentence in answer.admissions
    )


def _passes_on_error(answer: Answer, call: ToolCall, known: set[str]) -> bool:
    """Whether one sentence with a reservation has several words that only the error gave."""
    error = topics((call.step.output.text or call.step.error)[:_ERROR_TEXT]) - known
    return any(
        len(error & topics(clause.said)) > 1 and clause.has(_CLAIMS.reservation)
        for clause in answer.clauses
    )
