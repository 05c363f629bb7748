"""Replays a trace against an endpoint: the deciding model call alone, or the tool loop."""

from collections.abc import Callable, Container, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec import structs

from upriver._messages.writing import pair_calls, without_signed_reasoning
from upriver._model import Content, Kind, Message, Run, Step, Tool
from upriver._text.json_leaves import leaf_texts
from upriver._text.lenient_json import parse
from upriver.why._replay.edits import FILLER, Edits, cut
from upriver.why._replay.endpoints.client import EndpointClient
from upriver.why._replay.endpoints.conversation import StepMessage, has_failed, messages_before
from upriver.why._replay.endpoints.pasted import without_pasted
from upriver.why._replay.endpoints.tools import description_steps, offered_tools, with_edits
from upriver.why._replay.observer import ReplayObserver
from upriver.why._replay.replayer import CallFailed, Completion
from upriver.why._replay.stand_ins import StandIns
from upriver.why._replay.tape import STUB, Tape, result_text
from upriver.why._result import AgentEvent, Level, Replay, Target
from upriver.why._seeds import derive_seed

NO_END = "the agent was still calling tools when the replay was stopped"


class AgentConfig(NamedTuple):
    """The system prompt and the tools to replay with. None means as recorded.

    They are those of `agent`, which by default is the one that acted.
    """

    system_prompt: str | None = None
    tools: Sequence[Tool] | None = None
    agent: str | None = None


class EndpointReplayer:
    """A `Replayer` for one agent. The endpoint replies, and the tape answers calls.

    The model reads and writes `stand_ins`. They are undone only to compare a reply with the trace.
    With `to_the_end`, a decision that is not the action is followed until the agent answers.
    `repairs` are the steps whose edit is a good result.
    """

    def __init__(
        self,
        run: Run,
        target: Target,
        client: Callable[[], EndpointClient],
        writes: Callable[[str], bool],
        stand_ins: StandIns,
        level: Level,
        config: AgentConfig,
        *,
        repairs: Container[str] = (),
        to_the_end: bool = False,
    ) -> None:
        action = next(step for step in run.steps if step.id == target.step)
        self.level, self.target, self.action = level, target, action
        self._run, self._client, self._writes = run, client, writes
        self._agent, self._stand_ins, self._repairs = action.agent, stand_ins, repairs
        self._one_call = level == "decision" and not to_the_end
        self.tools = offered_tools(run, action.agent, target.tool, config.tools)
        turns = messages_before(run, action)
        self.system_prompt = _system_prompt_of(turns)
        if config.system_prompt is not None and config.system_prompt.strip() != self.system_prompt:
            self.system_prompt = config.system_prompt.strip()
            turns = _with_system_prompt(turns, self.system_prompt)
        self._descriptions = list(description_steps(self.tools, action.agent))
        self.pasted = {each.step.id: each.step for turn in turns for each in turn.pasted}
        results = [turn.step for turn in turns if turn.step]
        self.editable = [*self._descriptions, *self.pasted.values(), *results]
        # All replays start at the same message. If those with nothing removed kept more of the
        # recorded replies, they would act more often, and any suspect could look causal.
        first = _first_reply_after_suspect(turns, bool(self._descriptions) or to_the_end)
        start = len(turns) if level == "decision" else first
        self._given, self._rerun = _with_valid_reasoning(turns[:start], first), turns[start:]
        self.model_calls = 1 + sum(turn.message.role == "assistant" for turn in self._rerun)
        seen = {step.id for step in results}
        later = [s for s in run.tool_calls if s.agent == action.agent and s.id not in seen]
        self._calls = [step for step in results if step.kind is Kind.TOOL] + later
        self._most_calls = 2 * (self.model_calls + len(later) * to_the_end) + 2
        # A tool that was requested but has no step, such as a hand-off or `final_answer`, ends the
        # agent's turn.
        asked = {call.tool for message in run.messages for call in message.calls}
        self._final_tools = asked - {step.name for step in run.steps if step.kind is Kind.TOOL}

    def call_model(self, agent: str, prompt: Sequence[Message], seed: int) -> Completion:
        tools = self.tools if agent == self._agent else offered_tools(self._run, agent)
        turns = _with_valid_reasoning(list(map(StepMessage, prompt)), 0)
        messages = [self._stand_ins.message(turn.message) for turn in turns]
        done = self._client().complete(messages, self._stand_ins.json(tools), seed)
        if not done.whole:
            raise CallFailed("the model's reply was cut off")
        return done._replace(reply=self._stand_ins.restore_reply(done.reply))

    def replay(self, edits: Edits, seed: int, observer: ReplayObserver | None = None) -> Replay:
        observer = observer or ReplayObserver(self.target, seed)
        tape = Tape(self._calls, self._writes)
        for step in self._descriptions:
            if step.id in edits:
                self._note(step, edits[step.id] or FILLER, edits, observer)
        history = []
        for turn in self._given:
            history.append(self._read(turn, edits, observer))
            if turn.step and turn.step.kind is Kind.TOOL:
                call = (self._agent, turn.step.name, turn.step.arguments.text)
                tape.serve(*call)
                observer.observe_call(*call)  # recorded calls count towards `Target.times`
        observer.start_live()
        try:
            return self._loop(history, edits, observer, tape, seed)
        except CallFailed as failure:
            return observer.end(None, str(failure), failed=True)

    def _loop(
        self, history: list[Message], edits: Edits, observer: ReplayObserver, tape: Tape, seed: int
    ) -> Replay:
        """Calls the model and answers its tool calls until the outcome is known."""
        follow_ups = _follow_ups(self._rerun)
        tools = self._stand_ins.json([with_edits(tool, edits) for tool in self.tools])
        for number in range(1 if self._one_call else self._most_calls):
            observer.model_calls += 1
            prompt = pair_calls(history, FILLER)
            reply, whole, tokens = self._client().complete(prompt, tools, derive_seed(seed, number))
            observer.tokens += tokens
            history.append(reply)
            reply = self._stand_ins.restore_reply(reply)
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
                if ended := self._serve(reply, history, edits, observer, tape):
                    return ended
            elif follow_ups:
                history += [self._read(turn, edits, observer) for turn in follow_ups.pop(0)]
            else:
                return observer.answered(self._agent, text)
        return observer.end(False, "" if self._one_call else NO_END)

    def _serve(
        self,
        reply: Message,
        history: list[Message],
        edits: Edits,
        observer: ReplayObserver,
        tape: Tape,
    ) -> Replay | None:
        """Appends a result for each call of `reply`. Returns the outcome, if any."""
        for call in reply.calls:
            arguments = call.arguments.text
            if call.tool in self._final_tools:
                return observer.answered(self._agent, "\n".join(leaf_texts(parse(arguments))))
            if self._one_call:
                observer.note(AgentEvent(self._agent, "tool", call.tool, arguments))
                continue
            served = tape.serve(self._agent, call.tool, arguments)
            if served is None:
                return observer.not_recorded(self._agent, call.tool, arguments)
            observer.fallbacks += not served.exact
            step = served.step or Step("", Kind.TOOL, call.tool, output=Content(STUB))
            result = Message(
                "tool", Content(result_text(step)), call_id=call.id, failed=has_failed(step)
            )
            turn = StepMessage(result, structs.replace(step, arguments=call.arguments))
            history.append(self._read(turn, edits, observer))
        return None

    def _read(self, turn: StepMessage, edits: Edits, observer: ReplayObserver) -> Message:
        """The message of `turn` with `edits` and stand-ins applied. Also notes the event."""
        message, step, pasted = turn
        text = without_pasted(message.content.text, pasted, edits)
        for each in pasted:
            read = edits.get(each.step.id, each.step.output.text) or FILLER
            self._note(each.step, read, edits, observer)
        if step and step.id in edits:
            # Some sentences of an error are still an error. Filler or a repair is none.
            is_cut = edits[step.id] is not None and step.id not in self._repairs
            message = structs.replace(message, failed=message.failed and is_cut)
            text = edits[step.id] or FILLER
        if step:
            self._note(step, text, edits, observer)
        return self._stand_ins.message(structs.replace(message, content=Content(text)))

    def _note(self, step: Step, text: str, edits: Edits, observer: ReplayObserver) -> None:
        if step.recipient:
            event = AgentEvent(step.agent, "message", step.recipient)
        else:
            name = step.id if step in self._descriptions else step.name
            event = AgentEvent(self._agent, "tool", name, step.arguments.text)
        observer.note(structs.replace(event, text=text, step=step.id, changed=step.id in edits))


def _system_prompt_of(turns: Sequence[StepMessage]) -> str:
    """The system messages that open `turns`, without the documents that were pasted into them."""
    texts = []
    for message, _, pasted in _opening(turns):
        spans = {span for each in pasted for span in each.spans}
        texts.append(cut(message.content.text, spans).strip())
    return "\n\n".join(texts)


def _opening(turns: Sequence[StepMessage]) -> list[StepMessage]:
    return list(takewhile(lambda turn: turn.message.role == "system", turns))


def _with_system_prompt(turns: Sequence[StepMessage], prompt: str) -> list[StepMessage]:
    """`turns` with a new system prompt. The documents that were pasted into the old one stay.

    A new prompt would otherwise seem to fix a failure by removing its cause.
    """
    old = _opening(turns)
    documents = [each.step.output.text for turn in old for each in turn.pasted]
    text = "\n\n".join(filter(None, [prompt, *documents]))
    return [StepMessage(Message("system", Content(text)))] * bool(text) + list(turns[len(old) :])


def _first_reply_after_suspect(turns: Sequence[StepMessage], from_start: bool) -> int:
    """The index of the first assistant message after an editable one, or else the length."""
    editable = (place for place, turn in enumerate(turns) if turn.step or turn.pasted)
    later = range(0 if from_start else next(editable, len(turns)), len(turns))
    return next((place for place in later if turns[place].message.role == "assistant"), len(turns))


def _with_valid_reasoning(turns: Sequence[StepMessage], first: int) -> list[StepMessage]:
    """`turns` without signed reasoning from the index `first` on, where the prompt may differ.

    A signature can be tied to all that came before it. The same blocks are left out of every
    replay, so that two arms differ only in the suspect. The block that opens the turn in progress
    stays, because Anthropic requires it.
    """
    roles = [turn.message.role for turn in turns]
    asked = max((place for place, role in enumerate(roles) if role == "user"), default=0)
    opener = next((place for place in range(asked, len(roles)) if roles[place] == "assistant"), -1)
    return [
        turn
        if place < first or place == opener
        else turn._replace(message=without_signed_reasoning(turn.message))
        for place, turn in enumerate(turns)
    ]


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
