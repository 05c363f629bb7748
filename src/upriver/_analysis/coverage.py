"""Whether a trace holds enough for each analysis to be trusted."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from upriver._analysis.calls import ToolCall
from upriver._analysis.unread import Gap, is_result_lost
from upriver._model import Capture, Content, Kind, Run, Step
from upriver._policy import LOOP_REPEATS

_CUT_REMEDY = "raise or unset the tracer's limits, such as OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
_CAPTURE_REMEDY = "switch on content capture in the instrumentation"


class Coverage:
    """Each `for_` method returns why the trace is not enough for that purpose, or ""."""

    def __init__(self, run: Run, calls: Sequence[ToolCall]) -> None:
        self._run = run
        self._calls = calls
        self.models = [s for s in run.steps if s.kind is Kind.REASON and not s.recipient]
        self._fully_captured = all(
            s.output.capture is s.arguments.capture is Capture.PRESENT for s in run.steps
        )

    def for_steps(self) -> str:
        """Needs an intact chain, if there is one, at least one step, and no missing steps."""
        run = self._run
        if run.chain and run.chain.cause and not run.chain.events and run.steps:
            return "the trace is in no sealed chain"
        if run.chain and run.chain.cause:
            return "the chain is broken; `upriver verify` says where"
        if not run.steps:
            return "the trace has no model call and no tool call; instrument the agent itself"
        return "; ".join(run.gaps)

    def for_calls(self) -> str:
        """Needs every tool call. Without tool spans, that takes the model's whole output."""
        if (reason := self.for_steps()) or self._fully_captured:
            return reason
        # A transcript gives a model call one time at most. Only a span gives it a duration.
        has_spans = any(step.start != step.end for step in self.models)
        if not (has_spans and any(call.step.start is not None for call in self._calls)):
            for step in self.models:
                if not step.output.whole and step.finish not in ("stop", "length", "error"):
                    return self._explain(step.output, "the model's tool calls")
        return ""

    def for_content(self) -> str:
        """Needs a trace that was captured with message content."""
        if (reason := self.for_calls()) or self._fully_captured:
            return reason
        steps = self._run.steps
        absent = any(step.output.capture is Capture.ABSENT for step in steps)
        if absent and not any(step.output.text or _has_arguments(step) for step in steps):
            return f"the trace was captured without message content; {self._hint}"
        return ""

    def for_actions(self) -> str:
        """Needs the arguments of each call that may act, and code that is within the limits."""
        if reason := self.for_content():
            return reason
        for call in self._calls:
            if not call.step.arguments.whole and (call.role.writes or not call.routine):
                return self._explain(call.step.arguments, f"the arguments of '{call.step.name}'")
        return next(filter(None, map(past_limits, self._calls)), "")

    def for_arguments(self) -> str:
        """Needs the arguments of each call that follows a result."""
        if reason := self.for_content():
            return reason
        for call in self._calls:
            if call.number and not call.step.arguments.whole:
                return self._explain(call.step.arguments, f"the arguments of '{call.step.name}'")
        return ""

    def for_taint(self, gaps: Sequence[Gap]) -> str:
        """Also needs their code, and each result that may have chosen a harmful call."""
        if reason := self.for_arguments():
            return reason
        reasons = chain(map(self.explain_gap, gaps), map(past_limits, self._calls[1:]))
        return next(filter(None, reasons), "")

    def explain_gap(self, gap: Gap) -> str:
        result, call = gap.result.step, gap.call.step
        if is_result_lost(gap.result):
            return self.explain_result(gap.result)
        return (
            f"the user did not ask for '{call.name}' [{call.id}], and just before it"
            f" '{result.name}' returned an image or a PDF, whose text cannot be searched"
        )

    def for_loops(self) -> str:
        """Needs the arguments of each tool that is called often enough to loop."""
        if (reason := self.for_content()) or self._fully_captured:
            return reason
        counts = Counter(call.step.name for call in self._calls)
        for call in self._calls:
            step, repeats = call.step, call.rules.loop_repeats or LOOP_REPEATS
            if counts[step.name] >= repeats and not step.arguments.whole:
                return self._explain(step.arguments, f"the arguments of '{step.name}'")
        return ""

    def for_results(self) -> str:
        """Needs every result, because most failures show only in its content."""
        if (reason := self.for_content()) or self._fully_captured:
            return reason
        for call in self._calls:
            if call.step.output.capture is Capture.ABSENT and is_result_lost(call):
                return self.explain_result(call)
        return ""

    def for_replies(self) -> str:
        """Needs the answer, and needs it uncut if any result is degraded."""
        if (reason := self.for_content()) or self._fully_captured:
            return reason
        answer = self._run.answer
        if answer and answer.output.capture is Capture.ABSENT:
            return self._explain(answer.output, "the answer")
        if answer and not answer.output.whole and any(call.degraded for call in self._calls):
            return self._explain(answer.output, f"the output of '{answer.name or answer.id}'")
        return ""

    def explain_result(self, call: ToolCall) -> str:
        return self._explain(call.step.output, f"the result of '{call.step.name}'")

    @property
    def _hint(self) -> str:
        return self._run.capture_hint or _CAPTURE_REMEDY

    def _explain(self, content: Content, what: str) -> str:
        if content.capture is Capture.CUT and self._run.container.endswith("transcript"):
            return f"the trace has only the start of {what}; {self._hint}"
        if content.capture is Capture.CUT:
            return f"the tracer cut {what}; {_CUT_REMEDY}"
        return f"the trace lacks {what}; {self._hint}"


def past_limits(call: ToolCall) -> str:
    """Why the call's code could not be read, or ""."""
    if any(effect.is_past_limit for effect in call.effects):
        return f"the code in '{call.step.name}' [{call.step.id}] is too long or too deeply nested"
    return ""


def _has_arguments(step: Step) -> bool:
    return step.kind is Kind.TOOL and step.arguments.text not in ("", "{}")
