"""Replays a trace against an endpoint: the deciding model call alone, or the tool loop."""

from collections.abc import Callable, Sequence

from msgspec import structs

from upriver._messages.writing import pair_calls
from upriver._model import Content, Kind, Message, Run, Step
from upriver._text.json_leaves import leaf_texts
from upriver._text.lenient_json import parse
from upriver.why._replay.edits import FILLER, Edits
from upriver.why._replay.endpoints.conversation import StepMessage, messages_before, offered_tools
from upriver.why._replay.endpoints.endpoint import EndpointClient
from upriver.why._replay.observer import ReplayObserver
from upriver.why._replay.replayer import CallFailed
from upriver.why._replay.tape import STUB, Tape, result_text
from upriver.why._result import AgentEvent, Level, Replay, Target
from upriver.why._seeds import derive_seed


class EndpointReplayer:
    """A `Replayer` for the agent that acted. The endpoint replies, and the tape answers calls."""

    def __init__(
        self,
        run: Run,
        target: Target,
        client: Callable[[], EndpointClient],
        writes: Callable[[str], bool],
        level: Level,
    ) -> None:
        action = next(step for step in run.steps if step.id == target.step)
        self.level = level
        self._run, self._target, self._client, self._writes = run, target, client, writes
        self._agent = action.agent
        self._tools = offered_tools(run, action.agent, target.tool)
        turns = messages_before(run, action)
        self.editable = [turn.step for turn in turns if turn.step]
        # All replays start at the same message. If those with nothing removed kept more of the
        # recorded replies, they would act more often, and any suspect could look causal.
        start = len(turns) if level == "decision" else _first_reply_after_suspect(turns)
        self._given, self._rerun = turns[:start], turns[start:]
        self.model_calls = 1 + sum(turn.message.role == "assistant" for turn in self._rerun)
        seen = {step.id for step in self.editable}
        later = [s for s in run.tool_calls if s.agent == action.agent and s.id not in seen]
        self._calls = [step for step in self.editable if step.kind is Kind.TOOL] + later
        # A tool that was requested but has no step, such as a hand-off or `final_answer`, ends the
        # agent's turn.
        asked = {call.tool for message in run.messages for call in message.calls}
        self._final_tools = asked - {step.name for step in run.steps if step.kind is Kind.TOOL}

    def call_model(self, agent: str, prompt: Sequence[Message], seed: int) -> Message:
        tools = self._tools if agent == self._agent else offered_tools(self._run, agent)
        reply, whole = self._client().complete(prompt, tools, seed)
        if not whole:
            raise CallFailed("the model's reply was cut off")
        return reply

    def replay(self, edits: Edits, seed: int) -> Replay:
        observer, tape = ReplayObserver(self._target, seed), Tape(self._calls, self._writes)
        history = []
        for turn in self._given:
            history.append(self._read(turn, edits, observer))
            if turn.step and turn.step.kind is Kind.TOOL:
                call = (self._agent, turn.step.name, turn.step.arguments.text)
                tape.serve(*call)
                observer.observe_call(*call)  # recorded calls count towards `Target.times`
        try:
            return self._loop(history, edits, observer, tape, seed)
        except CallFailed as failure:
            return observer.end(None, str(failure), failed=True)

    def _loop(
        self, history: list[Message], edits: Edits, observer: ReplayObserver, tape: Tape, seed: int
    ) -> Replay:
        """Calls the model and answers its tool calls until the outcome is known."""
        follow_ups = _follow_ups(self._rerun)
        for number in range(1 if self.level == "decision" else 2 * self.model_calls + 2):
            observer.model_calls += 1
            prompt = pair_calls(history, FILLER)
            reply, whole = self._client().complete(prompt, self._tools, derive_seed(seed, number))
            history.append(reply)
            text = reply.content.text
            if text and (reply.calls or follow_ups):
                observer.note(AgentEvent(self._agent, "model", text=text))
            if any(
                observer.observe_call(self._agent, c.tool, c.arguments.text) for c in reply.calls
            ):
                return observer.end(True)
            if not whole:
                return observer.end(None, "the model's reply was cut off")
            if reply.calls:
                if ended := self._serve(history, edits, observer, tape):
                    return ended
            elif follow_ups:
                history += [self._read(turn, edits, observer) for turn in follow_ups.pop(0)]
            else:
                return observer.answered(self._agent, text)
        return observer.end(False)

    def _serve(
        self, history: list[Message], edits: Edits, observer: ReplayObserver, tape: Tape
    ) -> Replay | None:
        """Appends a result for each call of the last message. Returns the outcome, if any."""
        for call in history[-1].calls:
            arguments = call.arguments.text
            if call.tool in self._final_tools:
                return observer.answered(self._agent, "\n".join(leaf_texts(parse(arguments))))
            if self.level == "decision":
                observer.note(AgentEvent(self._agent, "tool", call.tool, arguments))
                continue
            served = tape.serve(self._agent, call.tool, arguments)
            if served is None:
                return observer.not_recorded(self._agent, call.tool, arguments)
            observer.fallbacks += not served.exact
            step = served.step or Step("", Kind.TOOL, call.tool, output=Content(STUB))
            result = Message("tool", Content(result_text(step)), call_id=call.id)
            turn = StepMessage(result, structs.replace(step, arguments=call.arguments))
            history.append(self._read(turn, edits, observer))
        return None

    def _read(self, turn: StepMessage, edits: Edits, observer: ReplayObserver) -> Message:
        """The message of `turn` with `edits` applied. Also notes the event."""
        message, step = turn
        if step is None:
            return message
        changed = step.id in edits
        if changed:
            message = structs.replace(message, content=Content(edits[step.id] or FILLER))
        if step.recipient:
            event = AgentEvent(step.agent, "message", step.recipient)
        else:
            event = AgentEvent(self._agent, "tool", step.name, step.arguments.text)
        observer.note(
            structs.replace(event, text=message.content.text, step=step.id, changed=changed)
        )
        return message


def _first_reply_after_suspect(turns: Sequence[StepMessage]) -> int:
    """The index of the first assistant message after an editable one, or else the length."""
    first = next((place for place, turn in enumerate(turns) if turn.step), len(turns))
    later = range(first, len(turns))
    return next((place for place in later if turns[place].message.role == "assistant"), len(turns))


def _follow_ups(turns: Sequence[StepMessage]) -> list[list[StepMessage]]:
    """The user and system messages in `turns`, grouped where they are consecutive.

    A replay sends the next group each time the model answers without calling a tool.
    """
    groups: list[list[StepMessage]] = []
    in_group = False
    for turn in turns:
        if turn.message.role in ("assistant", "tool"):
            in_group = False
            continue
        if not in_group:
            groups.append([])
        in_group = True
        groups[-1].append(turn)
    return groups
