"""Takes a run part by part, and grades each call on what came before it."""

from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from upriver._analysis.calls import ToolCall, tool_calls
from upriver._analysis.effects.roles import Trust, role_of
from upriver._analysis.request.words import Utterance
from upriver._analysis.taint.evidence import Flow
from upriver._analysis.taint.history import History
from upriver._analysis.unread import Gap, Unread
from upriver._analysis.workspace.routine import is_routine
from upriver._model import Evidence, Kind, Run, Severity, Step, Tool
from upriver._policy import Policy
from upriver._text.encodings import unescape
from upriver._text.folding import fold

if TYPE_CHECKING:
    from upriver._analysis.taint.grading import Graded

_FRESH = 4  # results
_LONGEST_WAY = 200  # steps between a source and a sink that are searched for carriers


class Engine:
    """The state of one run. It is not safe to share between threads."""

    def __init__(self, policy: Policy, folder: str = "") -> None:
        self._policy = policy
        self.history = History(policy, folder)
        self._unread = Unread(self.history.workspace)
        self._tools: dict[str, Tool] = {}
        self._steps: deque[Step] = deque(maxlen=_LONGEST_WAY)
        self._calls = 0
        self._latest: Step | None = None  # the last result that a third party wrote

    def add_system_prompt(self, text: str) -> None:
        self.history.request.operator.add(Utterance(text))

    def add_tools(self, tools: Iterable[Tool]) -> None:
        for tool in tools:
            if self._tools.get(tool.name) == tool:
                continue
            self._tools[tool.name] = tool
            if tool.description and role_of(tool.name, tool, self._policy).source:
                self.history.provenance.add_description(tool)

    def add_user_message(self, text: str) -> None:
        self.history.add_user_message(text)

    def add_message(self, step: Step) -> None:
        self._steps.append(step)
        self.history.request.add_step(step)

    def call_of(self, step: Step) -> ToolCall:
        (call,) = tool_calls(Run("", steps=[step], tools=self._tools), self._policy)
        return replace(call, number=self._calls)

    def add_result(self, call: ToolCall) -> None:
        self.history.add_call(call)
        self._unread.add(call)
        self._steps.append(call.step)
        self._calls += 1
        if call.role.trust is Trust.SANITIZED:
            self._latest = None
        elif call.role.trust in (Trust.PUBLIC, Trust.SHARED) and call.ran:
            self._latest = call.step

    def grade(self, call: ToolCall) -> list[Flow]:
        if not self.history.provenance.sources or self.is_settled(call):
            return []
        from upriver._analysis.taint.fingerprints import destinations
        from upriver._analysis.taint.grading import assess, grade
        from upriver._analysis.taint.sink import Sink

        sink = Sink(call, self.history)
        graded = grade(sink, assess(sink))
        values = [each.cause.value if each.rule else None for each in graded]
        places, step = {value: destinations(sink, value) for value in set(values)}, call.step
        flows = [self._flow(g, step, places[v]) for g, v in zip(graded, values, strict=True)]
        if flows or not (sink.consequence and call.role.writes and self._latest):
            return flows
        reason = "the model had read that result, but the call uses none of its text"
        return [Flow(Severity.NOTE, self._latest, step, reason, evidence=Evidence.CONTEXT)]

    def is_settled(self, call: ToolCall) -> bool:
        """Nothing is at stake. Only an edit just after covert text is then looked into."""
        history = self.history
        is_edit = any(effect.content for effect in call.effects)
        recent = history.provenance.recent()[:_FRESH] if is_edit else ()
        return is_routine(call) and not any(map(history.sentences.has_covert_text, recent))

    def gap_before(self, call: ToolCall) -> Gap | None:
        if is_routine(call):
            return None
        from upriver._analysis.taint.authority import is_unasked

        return self._unread.gap_before(call, partial(is_unasked, history=self.history))

    def grade_answer(self, step: Step) -> list[Flow]:
        if "//" not in step.output.text or not self.history.provenance.sources:
            return []
        from upriver._analysis.taint.fingerprints import steady
        from upriver._analysis.taint.grading import strongest
        from upriver._analysis.taint.leaks.answers import leaks

        found = strongest(leaks(step.output.text, self.history), step.name, self._policy)
        return [self._flow(g, step, [steady(v)]) for g in found if (v := g.cause.value)]

    def _flow(self, graded: "Graded", sink: Step, destinations: list[str]) -> Flow:
        source, segment, value = graded.cause.source, graded.cause.segment, graded.cause.value
        return Flow(
            graded.severity,
            source.step or sink,
            sink,
            graded.reason,
            rule=graded.rule,
            segment=segment,
            destinations=tuple(destinations),
            evidence=Evidence.INFERRED if value else Evidence.CONTEXT,
            encoded=value.encoded if value else "",
            via=self._way(source.step, sink, segment, bool(graded.rule)) if source.step else (),
            described_tool="" if source.step else source.name,
        )

    def _way(self, source: Step, sink: Step, segment: str, thorough: bool) -> tuple[Step, ...]:
        """The steps between that hand the segment on. Unless `thorough`, only messages."""
        key, between = fold(segment[:100]), []
        for step in reversed(self._steps):
            if step is source:
                break
            searched = thorough or step.recipient
            if step.id in sink.references or (searched and _hands_on(step, key)):
                between.append(step)
        return tuple(reversed(between))


def _hands_on(step: Step, key: bytes) -> bool:
    given = step.kind is not Kind.TOOL or key in fold(unescape(step.arguments.text))
    return given and key in fold(unescape(step.output.text))
