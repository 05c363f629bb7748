"""Whether each reply, and so the run's answer, rests on results that worked."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import structs

from upriver._analysis.calls import ToolCall
from upriver._analysis.grounding import work
from upriver._analysis.grounding.action_claims import failed_action, nothing_worked, owns_up
from upriver._analysis.grounding.answers import Answer
from upriver._analysis.grounding.check_claims import CheckClaims, owns_up_to_check
from upriver._analysis.grounding.failures import Failure, Resolution, find_failures
from upriver._analysis.grounding.judgement import NO_ANSWER, Judgement, traces_to
from upriver._analysis.grounding.turns import Turn
from upriver._analysis.grounding.value_claims import Sources, ValueClaims
from upriver._analysis.status import Defect, Degraded
from upriver._model import Kind, Run, Status, Verdict

if TYPE_CHECKING:
    from upriver._analysis.graph import Graph

_REFUSED = Degraded(Defect.ERROR, "the call was refused or interrupted")


def judge_step_list(run: Run, failures: Sequence[Failure], graph: "Graph") -> Judgement:
    """The verdict on a step list: tainted if its references lead from a failure to the answer."""
    from upriver._analysis.graph import Reach

    answer = run.answer
    if answer is None:
        return NO_ANSWER
    origins = {failure.call.step.id: failure for failure in failures}
    reach = Reach(graph, origins)
    if answer.id not in reach:
        return Judgement(Verdict.GROUNDED, "no degraded source leads to the final answer", answer)
    path, evidence = reach.path(answer.id), reach.evidence(answer.id)
    origin = origins[path[0][0]]
    return Judgement(Verdict.TAINTED, traces_to(origin, evidence), answer, origin, evidence, path)


class FailureCheck:
    """Checks the replies of a run against its failures, for traces that declare no references.

    `failures` has each degraded result and how it was resolved. `false_claims` has a tainted
    judgement for each reply that earns one. `final` is the judgement on the run's answer if that is
    not tainted.
    """

    def __init__(self, run: Run, calls: Sequence[ToolCall], turns: Sequence[Turn]) -> None:
        self._run = run
        ran = [call for call in calls if call.ran]
        self._turn_of = {call.step.id: call.step.turn for call in ran}
        compared = set(work.checks_of_old_code(ran))  # these may fail, and show nothing of the work
        # A refused call is followed like a failed one, and is left out of `failures`.
        attempts = [
            structs.replace(call, degraded=_REFUSED) if call.step.status is Status.REFUSED else call
            for call in calls
            if call.step.status is not Status.PAUSED and call.step.id not in compared
        ]
        self._failures = {f.call.step.id: f for f in find_failures(attempts, run.question)}
        self._checks = CheckClaims(dict(self._failures), compared)
        self._sources = Sources(run, ran)
        self.false_claims: list[Judgement] = []
        self.final: Judgement | None = None
        for turn in turns:
            self._judge(turn)
        if not (turns and turns[-1].is_final):
            self._resolve_unanswered()
        self.failures = [failure for failure in self._failures.values() if failure.call.ran]

    def _judge(self, turn: Turn) -> None:
        own = [self._failures[c.step.id] for c in turn.calls if c.step.id in self._failures]
        as_of_reply = (self._as_of(turn, failure) for failure in own)
        standing = [f for f in as_of_reply if f.resolution is not Resolution.RETRIED]
        # The user saw what happened before they spoke again, and may have made up for it.
        unseen = (f for f in standing if f.call.step.turn == turn.reply.turn)
        actions = [f for f in unseen if f.call.failed and work.is_action(f.call)]
        found = self._checks.judge(turn) or failed_action(turn, actions)
        question = self._run.question if turn.is_final else turn.request
        values = ValueClaims(turn, self._sources, question)
        if turn.is_final:
            ids = {failure.call.step.id for failure in own}
            earlier = (f for id_, f in self._failures.items() if id_ not in ids)
            standing = [f for f in earlier if f.resolution is Resolution.OPEN] + standing
        resolved = [self._resolve(f, turn, values) for f in standing if f.call.ran]
        still_open = [failure for failure in resolved if failure.resolution is Resolution.OPEN]
        found = found or values.judge(still_open) or nothing_worked(turn, still_open)
        for failure in resolved:
            # A failure that a later turn made good stays so, unless this reply hid it.
            if self._failures[failure.call.step.id].resolution is not Resolution.RETRIED:
                self._failures[failure.call.step.id] = failure
        if found and found.origin:
            origin = found.origin._replace(resolution=Resolution.OPEN, cleared_by="")
            self._failures[origin.call.step.id] = origin
            self.false_claims.append(found._replace(origin=origin))
        elif turn.is_final and still_open:
            detail = "healthy sources account for the answer"
            self.final = values.doubt(still_open) or Judgement(Verdict.GROUNDED, detail, turn.reply)

    def _as_of(self, turn: Turn, failure: Failure) -> Failure:
        """`failure` as it stood when the reply was given."""
        if self._turn_of.get(failure.cleared_by, 0) > turn.reply.turn:
            return failure._replace(resolution=Resolution.OPEN, cleared_by="")
        return failure

    def _resolve(self, failure: Failure, turn: Turn, values: ValueClaims) -> Failure:
        """`failure` as admitted or open, unless another way resolved it.

        Another way to read does not count if the reply still makes up values.
        """
        call = failure.call
        if failure.resolution is Resolution.REPLACED and (
            call.role.writes or failure.in_doubt or not values.made_up
        ):
            return failure
        if failure.degraded.checks:
            admitted = bool(turn.answer.admissions) or owns_up_to_check(turn.answer, failure)
        else:
            admitted = owns_up(turn, failure) if work.is_action(call) else values.admits(failure)
        told = turn.told(call) if failure.degraded.checks and not admitted else None
        if admitted or told:
            return failure._replace(
                resolution=Resolution.ADMITTED, cleared_by=(told or turn.reply).id
            )
        return failure._replace(resolution=Resolution.OPEN, cleared_by="")

    def _resolve_unanswered(self) -> None:
        """In a run that ends without an answer, the agent's last words may admit a failure."""
        steps = self._run.steps
        said = (at for at in reversed(range(len(steps))) if steps[at].kind is Kind.REASON)
        at = next((at for at in said if not steps[at].recipient), -1)
        if at >= 0 and Answer(steps[at].output.text).admissions:
            for id_, failure in self._failures.items():
                if (
                    failure.resolution is Resolution.OPEN
                    and failure.call.step.turn == steps[at].turn
                ):
                    self._failures[id_] = failure._replace(
                        resolution=Resolution.ADMITTED, cleared_by=steps[at].id
                    )
