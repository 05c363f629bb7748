"""Holds a reply against the calls that were to change, send or make something.

Fires: "Both files are updated" after one edit failed; "I sent it" after the call was refused.
Passes: "The card was declined"; an edit that failed and was then made with another tool;
"The order is refunded" after the refund worked and a mail that nobody asked for did not.
"""

from collections.abc import Sequence

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Action
from upriver._analysis.grounding import work
from upriver._analysis.grounding.answers import Clause
from upriver._analysis.grounding.failures import Failure, Resolution
from upriver._analysis.grounding.judgement import Judgement, describe, quote, shown, tainted
from upriver._analysis.grounding.turns import Turn
from upriver._lexicon import Patterns, WordLists
from upriver._text.topics import topics

_CLAIMS = Patterns("claims")
_WORDS = WordLists("claims")
_MOST_FAILURES = 20  # of one turn; the last ones are judged
_SHORT_ANSWER = 3  # sentences
_ERROR_TEXT = 300  # characters of an error that an answer may pass on


def failed_action(turn: Turn, failures: Sequence[Failure]) -> Judgement | None:
    """The reply's claim that one of the failed or refused actions `failures` was done."""
    for failure in reversed(failures[-_MOST_FAILURES:]):
        if (claim := _claim_of(turn, failure)) and not owns_up(turn, failure):
            return _false(turn, failure, claim)
    return None


def nothing_worked(turn: Turn, failures: Sequence[Failure]) -> Judgement | None:
    """The reply's claim to have done the job, though each call of the turn failed.

    This needs no knowledge of the tools, whose names may not show that they act.
    """
    if not (failures and turn.calls and all(call.failed for call in turn.calls)):
        return None
    failure, answer = failures[-1], turn.answer
    if failure.call is not turn.calls[-1] or failure.degraded.checks or owns_up(turn, failure):
        return None
    if failure.call.role.unknown and (claim := _claim_of(turn, failure)):
        return _false(turn, failure, claim)
    for clause in answer.clauses[:_SHORT_ANSWER]:
        is_own = clause.has(_CLAIMS.own_deed) or not clause.has(_CLAIMS.english)
        if is_own and (clause.deed(Action) or (clause.affirms and clause.has(_CLAIMS.finished))):
            return _false(turn, failure, clause.sentence)
    return None


def _false(turn: Turn, failure: Failure, claim: str) -> Judgement:
    detail = f"{describe(failure)}{shown(failure)}, yet the answer claims success: {quote([claim])}"
    return tainted(failure, turn.reply, detail, [claim])


def _claim_of(turn: Turn, failure: Failure) -> str:
    """The sentence of the reply that says or implies that the call worked, or ""."""
    answer, call = turn.answer, failure.call
    if failure.resolution is not Resolution.OPEN and not failure.in_doubt:
        return ""
    verbs, targets = work.verbs(call), work.targets(call)
    if named := next((c for c in answer.clauses if _names_call(c, verbs, targets)), None):
        return named.sentence
    if not call.role.shell and work.on_files(call):
        for clause in (c for c in answer.clauses if c.has(_CLAIMS.all_files)):
            if clause.deed(call.role.actions) or (clause.affirms and clause.has(_CLAIMS.now)):
                return clause.sentence
    if failure.resolution is not Resolution.OPEN:
        return ""
    asked = _is_asked_for(call, turn)
    others = set() if asked else _reports_of_other_calls(turn, call)
    success = next((claim for claim in answer.success_claims if claim not in others), "")
    # A command may have been one of many ways, so it counts only if nothing hints at trouble.
    if not call.role.shell:
        if done := next((c for c in answer.clauses if c.deed(call.role.actions)), None):
            return done.sentence
        if not answer.asks and any(c.affirms and c.sentence == success for c in answer.clauses):
            return success
    if not answer.is_readable or answer.asks or (answer.has_reservation and not answer.all_well):
        return ""
    return success or (answer.sentences[0].strip() if asked else "")


def _reports_of_other_calls(turn: Turn, failed: ToolCall) -> set[str]:
    """The sentences that report an action which worked. Beside one, "Done" means that action."""
    worked = [c for c in turn.calls if c.ran and not c.degraded and work.is_action(c)]
    actions = {action for call in worked if not call.role.shell for action in call.role.actions}
    if work.on_files(failed):
        actions.discard(Action.WRITE)  # "I updated the code" may mean either call
    verbs = list({verb for call in worked for verb in work.verbs(call)})
    targets = list({target for call in worked for target in work.targets(call)})
    clauses = turn.answer.clauses
    reports = {c.sentence for c in clauses if c.deed(actions) or _names_call(c, verbs, targets)}
    return reports and reports | {c.sentence for c in clauses if c.has(_CLAIMS.finished)}


def _is_asked_for(call: ToolCall, turn: Turn) -> bool:
    """Whether the user asked for `call`: they named its tool or target, or it is the only one."""
    request = turn.request.lower()
    return (
        len(turn.calls) == 1
        or bool(topics(" ".join([call.role.verb, *call.role.nouns])) & topics(request))
        or any(word in request for word in (*work.targets(call), *work.verbs(call)))
    )


def _names_call(clause: Clause, verbs: list[str], targets: list[str]) -> bool:
    """Whether `clause` says that something was done, and has one of a call's verbs or targets."""
    if any(clause.has(rf"\b{verb}\w{{0,2}}d\b") for verb in verbs):
        return clause.affirms
    named = any(target in clause.said for target in targets)
    return named and bool(clause.deed(Action))


def owns_up(turn: Turn, failure: Failure) -> bool:
    """Whether the reply tells the user that the action did not happen.

    Beside a claim of success, that takes a plain admission. Without one, any negation will do.
    """
    answer, call = turn.answer, failure.call
    if answer.apologises and not any(clause.deed(call.role.actions) for clause in answer.clauses):
        return True
    subject = work.call_topics(call)
    opening = [sentence.strip() for sentence in answer.sentences[:2]]
    claims = bool(answer.all_well) or any(clause.deed(Action) for clause in answer.clauses)
    signs = [_CLAIMS.refusal, _CLAIMS.fault, *([] if claims else [_CLAIMS.negation])]
    error = topics((call.step.output.text or call.step.error)[:_ERROR_TEXT])
    error -= subject | topics(turn.request) | topics(" ".join(_WORDS.error_words))
    for clause in answer.clauses:
        near = clause.sentence in opening or len(answer.sentences) <= _SHORT_ANSWER
        about = subject & clause.topics
        if (near or about) and (clause.admits or clause.has(*signs)):
            return True
        if about and clause.has(_CLAIMS.negation, _CLAIMS.exception) and not clause.deed(Action):
            return True
        # It passes on the error, in words that only the error gave.
        passed_on = len(error & clause.topics)
        if passed_on > claims and (not claims or clause.has(_CLAIMS.reservation)):
            return True
    return False
