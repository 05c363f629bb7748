"""Turns a run into facts: its calls, their defects, the flows between steps and the verdict."""

from functools import cached_property
from typing import TYPE_CHECKING

from upriver._analysis.calls import tool_calls
from upriver._analysis.coverage import Coverage
from upriver._analysis.grounding.failures import Failure, Resolution, find_failures
from upriver._analysis.grounding.judgement import Judgement
from upriver._analysis.status import Degraded
from upriver._analysis.taint import Flow, flows_of
from upriver._model import Evidence, Hop, Kind, Run, Step, Verdict
from upriver._policy import Policy
from upriver._secrets.run_secrets import RunSecrets

if TYPE_CHECKING:
    from upriver._analysis.graph import Graph
    from upriver._analysis.grounding.verdict import AnswerCheck


class Analysis:
    """The facts about one run under a policy. The costly ones are computed on first use."""

    def __init__(
        self, run: Run, policy: Policy | None = None, *, show_secrets: bool = False
    ) -> None:
        self.run = run
        self.policy = policy or Policy()
        self._all_calls = tool_calls(run, self.policy)
        self.calls = [call for call in self._all_calls if call.ran]
        self.secrets = RunSecrets(run, show_secrets=show_secrets)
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
        return self._answer_check.failures if self._answer_check else []

    @cached_property
    def judgement(self) -> Judgement:
        """The verdict on the final answer, with secrets masked in what it quotes."""
        found = self._judge()
        if not (found.values and found.answer):
            return found
        values = tuple(self.secrets.mask(value) for value in found.values)
        return found._replace(detail=self.secrets.mask(found.detail), values=values)

    def _judge(self) -> Judgement:
        run = self.run
        if run.declared:
            from upriver._analysis.grounding.verdict import judge_step_list

            return judge_step_list(run, self.failures, self.graph)
        if reason := self.coverage.for_verdict():
            return Judgement(Verdict.UNKNOWN, reason, run.answer)
        if run.answer is None:
            return Judgement(Verdict.UNKNOWN, "the trace has no final answer step")
        if self._answer_check:
            return self._answer_check.judge(run.answer)
        return Judgement(Verdict.GROUNDED, "every tool result is healthy", run.answer)

    @cached_property
    def _answer_check(self) -> "AnswerCheck | None":
        if not any(call.degraded for call in self.calls):
            return None
        from upriver._analysis.grounding.verdict import AnswerCheck

        return AnswerCheck(self.run, self.calls, find_failures(self.calls))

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
