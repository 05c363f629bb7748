"""Puts each kind of question to each reply, and keeps the first objection."""

from collections.abc import Iterator, Sequence

from upriver._analysis.calls import ToolCall
from upriver._analysis.coverage import Coverage
from upriver._analysis.grounding import work
from upriver._analysis.grounding.check_claims import passing_claims
from upriver._analysis.grounding.gamed_checks import GamedChecks
from upriver._analysis.grounding.judgement import Judgement
from upriver._analysis.grounding.missing_calls import missing_calls
from upriver._analysis.grounding.turns import Turn
from upriver._analysis.grounding.unrun_checks import unrun_check
from upriver._analysis.grounding.value_claims import Sources, ValueClaims
from upriver._analysis.unread import is_result_lost
from upriver._model import Capture, Run, Status, Verdict
from upriver._policy import Policy


def objections(
    run: Run, policy: Policy, turns: Sequence[Turn], failed: Sequence[Judgement], coverage: Coverage
) -> Iterator[Judgement]:
    """`failed` are the judgements on the replies that a failure contradicts."""
    may_act = run.tools or any(call.role.writes for turn in turns for call in turn.calls)
    missing = missing_calls(run, policy, turns) if may_act else ()
    by_reply = {found.path[-1][0]: found for found in (*missing, *failed)}
    gamed, earlier = GamedChecks(), list[ToolCall]()
    sources = Sources(run, [call for turn in turns for call in turn.calls if call.ran])
    for turn in turns:
        gaming = gamed.judge(turn) if may_act else None
        found = by_reply.get(turn.reply.id) or gaming or unrun_check(turn, earlier)
        earlier += turn.calls
        if run.gaps:  # a missing call may have borne out any other claim
            yield from filter(None, [gaming])
        elif lost := _rests_on_lost(turn, found, earlier, sources):
            yield Judgement(Verdict.UNKNOWN, coverage.explain_result(lost), turn.reply)
        elif found:
            yield found


def _rests_on_lost(
    turn: Turn, found: Judgement | None, calls: Sequence[ToolCall], sources: Sources
) -> ToolCall | None:
    """A call whose lost or cut result could change the verdict on the reply."""
    if found and found.origin and not found.origin.call.role.writes:
        # What the reply seems to have made up may stand in that result.
        return next((call for call in calls if call.ran and is_result_lost(call)), None)
    lost = [call for call in turn.calls if call.ran and is_result_lost(call)]
    values = ValueClaims(turn, sources, turn.request)
    for call in () if found and found.verdict is Verdict.TAINTED else lost:
        is_absent = call.step.output.capture is Capture.ABSENT
        may_have_failed = is_absent and call.step.status is not Status.OK
        if kinds := work.checks(call):
            is_last = not any(work.checks(c) for c in turn.calls[turn.calls.index(call) + 1 :])
            is_hidden = is_absent or any(c.operator == "|" for c in work.commands(call))
            if is_last and is_hidden and any(passing_claims(turn.answer, k) for k in kinds):
                return call
        elif may_have_failed and (work.is_action(call) or values.made_up):
            return call
    return None
