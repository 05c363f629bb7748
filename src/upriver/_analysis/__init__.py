"""Turns a run into facts: its calls, their defects, the flows between steps and the verdict."""

from functools import cached_property
from typing import TYPE_CHECKING

from upriver._analysis.calls import secret_finder, tool_calls
from upriver._analysis.coverage import Coverage
from upriver._analysis.grounding.failures import Failure, Resolution
from upriver._analysis.grounding.judgement import NO_ANSWER, Judgement
from upriver._analysis.status import Degraded
from upriver._analysis.taint import Flow, flows_of
from upriver._analysis.unread import Gap
from upriver._model import Capture, Evidence, Hop, Kind, Run, Status, Step, Verdict
from upriver._policy import Policy
from upriver._secrets.run_secrets import RunSecrets

if TYPE_CHECKING:
    from upriver._analysis.graph import Graph
    from upriver._analysis.grounding.turns import Turn
    from upriver._analysis.grounding.verdict import FailureCheck


class Analysis:
    """The facts about one run under a policy. The costly ones are computed on first use."""

    def __init__(
        self, run: Run, policy: Policy | None = None, *, show_secrets: bool = False
    ) -> None:
        self.run = run
        self.policy = (policy or Policy()).for_run(run)
        self._all_calls = tool_calls(run, self.policy)
        self.calls = [call for call in self._all_calls if call.ran]
        self.secrets = RunSecrets(
            run, show_secrets=show_secrets, find=secret_finder(self._all_calls)
        )
        self.coverage = Coverage(run, self.calls)

    @cached_property
    def steps(self) -> dict[str, Step]:
        """The run's steps by id."""
        return {step.id: step for step in self.run.steps}

    @cached_property
    def defects(self) -> dict[str, Degraded]:
        """The defect of each degraded result, by step id."""
        return {call.step.id: call.degraded for call in self.calls if call.degraded}

    @cached_property
    def untrusted(self) -> list[Flow]:
        """Each flow from an untrusted source to a sink, with its severity."""
        return [each for each in self._graded if isinstance(each, Flow)]

    def why_taint_unchecked(self) -> str:
        return self.coverage.for_taint([each for each in self._graded if isinstance(each, Gap)])

    @cached_property
    def _graded(self) -> list[Flow | Gap]:
        return list(flows_of(self.run, self._all_calls, self.policy))

    @cached_property
    def graph(self) -> "Graph":
        """Which step used the output of which."""
        from upriver._analysis.graph import Edge, Graph

        flows = [] if self.run.declared else self.untrusted
        return Graph(
            self.run,
            (
                Edge(flow.source.id, flow.sink.id, Evidence.INFERRED, flow.segment)
                for flow in flows
                if flow.evidence is Evidence.INFERRED and not flow.described_tool
            ),
        )

    @cached_property
    def failures(self) -> list[Failure]:
        """Each degraded result, with its resolution. In a step list, all stay open."""
        if self.run.declared:
            return [
                Failure(call, call.degraded, Resolution.OPEN)
                for call in self.calls
                if call.degraded
            ]
        return self._failure_check.failures if self._failure_check else []

    @cached_property
    def answer(self) -> Step | None:
        """The last reply to the user, who may have said goodbye after it. None if work follows."""
        if self.run.answer or self.run.declared:
            return self.run.answer
        return self._turns[-1].reply if self._turns and self._turns[-1].is_final else None

    @cached_property
    def false_claims(self) -> list[Judgement]:
        """The judgement on each reply that is tainted, in order, with secrets masked."""
        if self.run.declared:
            return [self.judgement] if self.judgement.verdict is Verdict.TAINTED else []
        return [found for found in self.claims if found.verdict is Verdict.TAINTED]

    @cached_property
    def claims(self) -> list[Judgement]:
        """The first objection to each reply, also one that is only a doubt or a warning."""
        lack = self.coverage.for_replies()
        if self.run.declared or not self._turns or lack not in ("", "; ".join(self.run.gaps)):
            return []
        from upriver._analysis.grounding.replies import objections

        failed = self._failure_check.false_claims if self._failure_check else []
        found = objections(self.run, self.policy, self._turns, failed, self.coverage)
        return list(map(self._masked, found))

    @cached_property
    def judgement(self) -> Judgement:
        """The verdict on the run: that on its last tainted reply, or else on its answer."""
        if self.run.declared:
            from upriver._analysis.grounding.verdict import judge_step_list

            return judge_step_list(self.run, self.failures, self.graph)
        answer = self.answer
        if self.false_claims:
            return self.false_claims[-1]
        if reason := self.coverage.for_replies():
            return Judgement(Verdict.UNKNOWN, reason, answer)
        if doubt := next((c for c in self.claims if c.verdict is Verdict.UNKNOWN), None):
            return doubt
        if answer is None:
            return NO_ANSWER
        if answer.output.capture is Capture.ABSENT:
            return Judgement(Verdict.UNKNOWN, "the trace lacks the answer", answer)
        if self._failure_check and self._failure_check.final:
            return self._failure_check.final
        detail = (
            "no degraded source is left open" if self.failures else "every tool result is healthy"
        )
        return Judgement(Verdict.GROUNDED, detail, answer)

    def _masked(self, found: Judgement) -> Judgement:
        values = tuple(self.secrets.mask(value) for value in found.values)
        return found._replace(detail=self.secrets.mask(found.detail), values=values)

    @cached_property
    def _turns(self) -> "list[Turn]":
        from upriver._analysis.grounding.turns import turns_of

        return turns_of(self.run, self._all_calls)

    @cached_property
    def _failure_check(self) -> "FailureCheck | None":
        if not any(c.degraded or c.step.status is Status.REFUSED for c in self._all_calls):
            return None
        from upriver._analysis.grounding.verdict import FailureCheck

        return FailureCheck(self.run, self._all_calls, self._turns)

    def hop(self, step: str, evidence: Evidence | None = None) -> Hop:
        """The step with the id `step`, as an element of a finding's path."""
        found = self.steps[step]
        name = f"{found.agent or 'message'} to {found.recipient}" if found.recipient else found.name
        return Hop(
            step,
            name or ("model" if found.kind is Kind.REASON else found.kind),
            found.line,
            evidence,
        )
