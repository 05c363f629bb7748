"""Makes one step of each tool call, from its request, its span and its result.

Any of the three may be missing, and each may come more than once. `pairing` finds the call that
one belongs to. This module creates or updates that call's step.
"""

from itertools import groupby

from upriver._formats.assemble.conversation import ConversationState, MessageCounts
from upriver._formats.assemble.indirect_calls import may_be_indirect, resolve_indirect
from upriver._formats.assemble.pairing import (
    CallIndex,
    TrackedCall,
    better_arguments,
    better_result,
)
from upriver._formats.assemble.step_log import StepLog
from upriver._messages.message import ChatMessage
from upriver._messages.refusals import is_interruption, is_refusal
from upriver._messages.text_calls import calls_in
from upriver._model import ABSENT, EMPTY, Call, Content, Kind, Status, Step


class ToolCalls:
    """`traced`, `tool_spans`, `at` and `history` mean what they do in `RunBuilder`."""

    def __init__(
        self, log: StepLog, counts: MessageCounts, *, traced: bool, tool_spans: bool
    ) -> None:
        self._log = log
        self._counts = counts
        self._traced = traced
        self._tool_spans = tool_spans
        self._index = CallIndex()
        self.lines: dict[str, int] = {}  # of each call, by its id
        self._clocks_disagree = False
        self._answered: list[TrackedCall] = []  # since the last `resolve_answered`

    @property
    def _model_calls(self) -> int:
        return len(self._log.model_calls)

    def add_span(self, step: Step) -> None:
        """Adds the step of a tool's span. It replaces the step made from the model's request."""
        result = ChatMessage("tool", step.output, failed=step.status is Status.ERROR)
        if is_refusal(result) or is_interruption(result):
            step.status = Status.REFUSED
        tracked = self._index.match_span(step.call_id, step.name, step.arguments)
        if tracked is None:
            slot = self._log.add(step)
            if step.status is not Status.PAUSED:
                self._index.add(step, slot, self._model_calls - 1).ran = True
            return
        request = tracked.step
        step.references, step.call_id = request.references, request.call_id or step.call_id
        step.arguments = better_arguments(request.arguments, step.arguments)
        step.agent = step.agent or request.agent
        if tracked.answered:
            # By the clocks the span began after a model saw its result. That model call already
            # refers to the request's step, so that step stays and takes the span's details.
            request.output = better_result(step.output, request.output)
            if request.status is not Status.ERROR:
                request.status = step.status
            request.error, request.line = step.error, step.line
            request.start, request.end = step.start, step.end
            tracked.ran = self._clocks_disagree = True
            return
        if tracked.slot >= 0:
            self._log.slots[tracked.slot] = None
        tracked.slot = -1
        self._log.add(step)
        if step.status is not Status.PAUSED:
            tracked.step, tracked.ran = step, True

    def add_request(self, call: Call, model_call: Step) -> TrackedCall:
        """Adds a call that the reply of `model_call`, the latest model call, asks for."""
        tracked = self._index.unrequested_span(call) or self._new_call(call, model_call)
        tracked.step.references = (model_call.id,)
        tracked.requested, tracked.reply = True, model_call.reply
        tracked.model_calls_before = self._model_calls - 1
        return tracked

    def add_earlier_reply(
        self, reply: ChatMessage, conversation: ConversationState, at: Step, history: bool
    ) -> None:
        """Matches the calls of a reply inside a prompt to known calls, and adds the others."""
        calls: list[TrackedCall] = []
        for call in reply.calls:
            tracked = self._index.match_history(
                call, conversation.last_call, calls, self._model_calls
            )
            if tracked is not None:
                step = tracked.step
                if not tracked.requested or not step.arguments.whole:
                    step.arguments = better_arguments(call.arguments, step.arguments)
                if call.arguments.whole:
                    self._index.alias(tracked, call.id)
            elif call.arguments.whole or not self._tool_spans:
                tracked = self._new_call(call, at, history=history)
            else:
                continue
            tracked.requested = True
            calls.append(tracked)
        for tracked in calls:
            conversation.last_call = max(conversation.last_call, tracked.number)
        conversation.add_reply(reply, calls)

    def add_results(
        self, results: list[ChatMessage], conversation: ConversationState, at: Step, history: bool
    ) -> None:
        """Gives each result to its call. If no call fits, one is added, so that none is lost."""
        for number, result in enumerate(results, 1):
            tracked = self._index.match_result(result, conversation.open_calls)
            if tracked is None:
                is_last = number == len(results)
                for call in self._calls_without_request(result, conversation, at, history, is_last):
                    self._answer(call, result)
                continue
            if tracked.answered and not self._traced and result.content != tracked.step.output:
                # A transcript repeats nothing, so a second result under one id is a second call.
                step = tracked.step
                tracked = self._new_call(Call(step.call_id, step.name, step.arguments), at)
            self._answer(tracked, result)

    def _calls_without_request(
        self,
        result: ChatMessage,
        conversation: ConversationState,
        at: Step,
        history: bool,
        is_last: bool,
    ) -> list[TrackedCall]:
        """The calls that `result` answers, if no structured call asked for it.

        They are in the text of the last reply, or unknown. The last result of a message answers
        all that are left, because several calls may share one.
        """
        if conversation.text_calls is None:
            reply = conversation.last_reply
            has_text = reply is not None and not reply.calls
            conversation.text_calls = calls_in(reply.content.text) if reply and has_text else []
        waiting, text = conversation.text_calls, result.content.text
        calls = waiting[:] if is_last else waiting[:1]
        del waiting[: len(calls)]
        if not (text or calls) or not self._counts.is_new(f"tool {text}", conversation):
            return []
        if tracked := self._index.first_unanswered(self._model_calls - 1):
            return [tracked]
        found = [
            self._new_call(call, at, history=history)
            for call in calls or [Call("", result.name, ABSENT)]
        ]
        if calls and not history and self._log.model_calls:
            for tracked in found:
                tracked.step.references = (self._log.model_calls[-1].id,)
                tracked.step.line = self._log.model_calls[-1].line
        return found

    def _answer(self, tracked: TrackedCall, result: ChatMessage) -> None:
        step = tracked.step
        step.output = better_result(step.output, result.content)
        step.end = step.end or result.time
        if result.refused or is_refusal(result) or is_interruption(result):
            step.status = Status.REFUSED
        elif result.failed:
            step.status = Status.ERROR
        elif result.completed and step.output == ABSENT:
            step.status = Status.OK
        if not tracked.answered:
            tracked.answered = True
            self._answered.append(tracked)
            self._log.add_input(step, step.agent)

    def requesting_reply(self, result: ChatMessage) -> int | None:
        """The index in `Run.messages` of the reply that asked for `result`, if it is known."""
        tracked = self._index.match_result(result, [])
        return tracked.reply if tracked else None

    def finish(self) -> None:
        """Marks the calls that never ran, and resolves hand-offs, dispatchers and answer tools."""
        for tracked in (each for each in self._index.all if not each.resolved):
            step = tracked.step
            # Without tool spans, a later model call is the sign that a requested call ran.
            continued = not self._tool_spans and tracked.model_calls_before < self._model_calls - 1
            if not (tracked.ran or tracked.answered or continued):
                step.status, step.output = Status.PAUSED, EMPTY
            elif step.error and step.output == ABSENT and step.arguments.whole:
                step.output = Content(step.error)
            # A `transfer_to_...` span whose arguments are hidden may be a payment, not a hand-off.
            if step.arguments.whole or not tracked.ran:
                self._resolve(tracked)

    def resolve_answered(self) -> None:
        """Resolves hand-offs, dispatchers and answer tools among the calls that have a result."""
        while self._answered:
            self._resolve(self._answered.pop())

    def _resolve(self, tracked: TrackedCall) -> None:
        if not tracked.resolved and may_be_indirect(tracked.step.name):
            resolve_indirect(tracked.step)
        tracked.resolved = True

    def in_order(self, steps: list[Step]) -> list[Step]:
        """`steps`, with each reply's calls sorted by start time if a span came after its result."""
        if not self._clocks_disagree:
            return steps
        groups = groupby(steps, lambda step: step.references if step.kind is Kind.TOOL else step.id)
        return [step for _, group in groups for step in sorted(group, key=lambda s: s.start or 0)]

    def _new_call(self, call: Call, at: Step, *, history: bool = False) -> TrackedCall:
        name = call.id or f"call-{len(self._index.all) + 1}"
        step = Step(name, Kind.TOOL, call.tool or "unknown_tool", at.agent, call.arguments, ABSENT)
        step.call_id, step.history, step.start, step.line = call.id, history, at.end, at.line
        step.place, self.lines[name] = at.place, at.line
        return self._index.add(step, self._log.add(step), self._model_calls)
