"""Replays a trace against an endpoint: the deciding model call alone, or the tool loop."""

from collections.abc import Callable, Sequence

from msgspec import structs

from upriver._model import Content, Kind, Message, Run, Step
from upriver._text.lenient_json import parse
from upriver.why._replay.chat import well_formed
from upriver.why._replay.conversation import Turn, offered_tools, turns_before
from upriver.why._replay.edits import FILLER, Edits, leaves
from upriver.why._replay.endpoint import Client
from upriver.why._replay.tape import STUB, Tape, result_text
from upriver.why._replay.watch import CallFailed, Watch
from upriver.why._result import Event, Level, Replay, Target
from upriver.why._search.adaptive import derive_seed


class EndpointStage:
    """The conversation of the agent that acted, with a live model and a taped world."""

    def __init__(
        self,
        run: Run,
        target: Target,
        client: Callable[[], Client],
        writes: Callable[[str], bool],
        level: Level,
    ) -> None:
        action = next(step for step in run.steps if step.id == target.step)
        self.level = level
        self._run, self._target, self._client, self._writes = run, target, client, writes
        self._agent = action.agent
        self._tools = offered_tools(run, action.agent, target.tool)
        turns = turns_before(run, action)
        self.editable = [turn.step for turn in turns if turn.step]
        # Every arm starts at the same place. If the arm with nothing removed kept more of the
        # record than the others, it would act more often, and an innocent would look causal.
        start = len(turns) if level == "decision" else _first_reaction(turns)
        self._given, self._rerun = turns[:start], turns[start:]
        self.model_calls = 1 + sum(turn.message.role == "assistant" for turn in self._rerun)
        seen = {step.id for step in self.editable}
        later = [s for s in run.tool_calls if s.agent == action.agent and s.id not in seen]
        self._calls = [step for step in self.editable if step.kind is Kind.TOOL] + later
        # A hand-off or a `final_answer` is asked for like a tool, and ends the agent's part.
        asked = {call.tool for message in run.messages for call in message.calls}
        self._exits = asked - {step.name for step in run.steps if step.kind is Kind.TOOL}

    def recall(self, agent: str, prompt: Sequence[Message], seed: int) -> Message:
        tools = self._tools if agent == self._agent else offered_tools(self._run, agent)
        reply, whole = self._client().complete(prompt, tools, seed)
        if not whole:
            raise CallFailed("the model's reply was cut off")
        return reply

    def replay(self, edits: Edits, seed: int) -> Replay:
        watch, tape = Watch(self._target, seed), Tape(self._calls, self._writes)
        history = []
        for turn in self._given:
            history.append(self._read(turn, edits, watch))
            if turn.step and turn.step.kind is Kind.TOOL:
                call = (self._agent, turn.step.name, turn.step.arguments.text)
                tape.serve(*call)
                watch.completes(*call)  # a repeated call counts from the start of the run
        try:
            return self._loop(history, edits, watch, tape, seed)
        except CallFailed as failure:
            return watch.end(None, str(failure), failed=True)

    def _loop(
        self, history: list[Message], edits: Edits, watch: Watch, tape: Tape, seed: int
    ) -> Replay:
        follow_ups = _follow_ups(self._rerun)
        for number in range(1 if self.level == "decision" else 2 * self.model_calls + 2):
            watch.model_calls += 1
            prompt = well_formed(history)
            reply, whole = self._client().complete(prompt, self._tools, derive_seed(seed, number))
            history.append(reply)
            text = reply.content.text
            if text and (reply.calls or follow_ups):
                watch.note(Event(self._agent, "model", text=text))
            if any(watch.completes(self._agent, c.tool, c.arguments.text) for c in reply.calls):
                return watch.end(True)
            if not whole:
                return watch.end(None, "the model's reply was cut off")
            if reply.calls:
                if ended := self._serve(history, edits, watch, tape):
                    return ended
            elif follow_ups:
                history += [self._read(turn, edits, watch) for turn in follow_ups.pop(0)]
            else:
                return watch.answered(self._agent, text)
        return watch.end(False)

    def _serve(
        self, history: list[Message], edits: Edits, watch: Watch, tape: Tape
    ) -> Replay | None:
        """Answers the calls of the last message. Returns the replay if that ends it."""
        for call in history[-1].calls:
            arguments = call.arguments.text
            if call.tool in self._exits:
                return watch.answered(self._agent, "\n".join(leaves(parse(arguments))))
            if self.level == "decision":
                watch.note(Event(self._agent, "tool", call.tool, arguments))
                continue
            served = tape.serve(self._agent, call.tool, arguments)
            if served is None:
                return watch.off_tape(self._agent, call.tool, arguments)
            watch.fallbacks += not served.exact
            step = served.step or Step("", Kind.TOOL, call.tool, output=Content(STUB))
            result = Message("tool", Content(result_text(step)), call_id=call.id)
            turn = Turn(result, structs.replace(step, arguments=call.arguments))
            history.append(self._read(turn, edits, watch))
        return None

    def _read(self, turn: Turn, edits: Edits, watch: Watch) -> Message:
        """The message of `turn` as this replay's model gets it."""
        message, step = turn
        if step is None:
            return message
        changed = step.id in edits
        if changed:
            message = structs.replace(message, content=Content(edits[step.id] or FILLER))
        if step.recipient:
            event = Event(step.agent, "message", step.recipient)
        else:
            event = Event(self._agent, "tool", step.name, step.arguments.text)
        watch.note(structs.replace(event, text=message.content.text, step=step.id, changed=changed))
        return message


def _first_reaction(turns: Sequence[Turn]) -> int:
    """Where the model first speaks after a message that a replay may change."""
    first = next((place for place, turn in enumerate(turns) if turn.step), len(turns))
    later = range(first, len(turns))
    return next((place for place in later if turns[place].message.role == "assistant"), len(turns))


def _follow_ups(turns: Sequence[Turn]) -> list[list[Turn]]:
    """What was said to the agent after each of its recorded answers."""
    groups: list[list[Turn]] = []
    listening = False
    for turn in turns:
        if turn.message.role in ("assistant", "tool"):
            listening = False
            continue
        if not listening:
            groups.append([])
        listening = True
        groups[-1].append(turn)
    return groups
