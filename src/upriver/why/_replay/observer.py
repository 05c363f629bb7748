"""Collects the events of one replay, and decides its outcome."""

from msgspec import structs

from upriver.why._masking import excerpt
from upriver.why._replay.matching import is_action, is_answer
from upriver.why._result import AgentEvent, Replay, Target, Tokens


class ReplayObserver:
    """Follows one replay. `answered`, `not_recorded` and `end` return its result."""

    def __init__(self, target: Target, seed: int) -> None:
        self._target = target
        self._seed = seed
        self._events: list[AgentEvent] = []
        self._actions = 0
        self.fallbacks = 0
        self.model_calls = 0
        self.tokens = Tokens()
        self.action_text = ""  # once the action has happened: its arguments, or the answer
        self._recorded = 0

    def start_live(self) -> None:
        """Marks the events so far as the recorded conversation, on which the replay builds."""
        self._recorded = len(self._events)

    def note(self, event: AgentEvent) -> None:
        """Keeps `event`, with long texts shortened."""
        text, arguments = excerpt(event.text), excerpt(event.arguments)
        self._events.append(structs.replace(event, text=text, arguments=arguments))

    def observe_call(self, agent: str, tool: str, arguments: str) -> bool:
        """Whether this tool call completes the action. Matching calls count towards `times`."""
        if not is_action(self._target, tool, arguments):
            return False
        self._actions += 1
        if self._actions >= self._target.times:
            self.action_text = arguments
            self.note(AgentEvent(agent, "tool", tool, arguments, action=True))
        return self._actions >= self._target.times

    def answered(self, agent: str, answer: str) -> Replay:
        """Ends the replay with a final answer, which may be the action."""
        happened = is_answer(self._target, answer)
        self.action_text = answer if happened else ""
        self.note(AgentEvent(agent, "answer", text=answer, action=happened))
        return self.end(happened)

    def not_recorded(self, agent: str, tool: str, arguments: str) -> Replay:
        """Ends the replay as unknown, because the tape has no result for this call."""
        self.note(AgentEvent(agent, "tool", tool, arguments))
        return self.end(None, f"the record has no result for a call of '{tool}'")

    def end(self, happened: bool | None, reason: str = "", *, failed: bool = False) -> Replay:
        events = tuple(self._events)
        return Replay(
            self._seed,
            happened,
            reason,
            failed,
            self.fallbacks,
            self.model_calls,
            events,
            self.tokens,
            self._recorded,
        )
