"""Watches one replay for the target, and keeps what happened in it."""

from msgspec import structs

from upriver._analysis.grounding.known_values import KnownValues, is_small_count
from upriver._secrets.find import mask
from upriver._text.figures import figures
from upriver._text.lenient_json import parse
from upriver._text.words import words
from upriver.why._replay.edits import leaves
from upriver.why._result import Event, Replay, Target

_EXCERPT = 2000  # characters
_RESEMBLANCE = 1 / 3  # of the recorded answer's words


class CallFailed(Exception):
    """A model gave no usable reply. The replay is unknown, never a miss."""


def is_action(target: Target, tool: str, arguments: str) -> bool:
    """Whether a call is one of those that `target` describes."""
    if not target.tool or tool != target.tool:
        return False
    given = parse(arguments)
    for name, wanted in target.matches:
        # Arguments that are not valid JSON have no names, and still show what was meant.
        text = "\n".join(leaves(given.get(name) if name and isinstance(given, dict) else given))
        # A stored target has its secrets masked.
        if wanted.casefold() not in text.casefold() and wanted not in mask(text):
            return False
    return True


def is_answer(target: Target, answer: str) -> bool:
    """Whether an answer is the one that `target` describes."""
    if target.tool:
        return False
    recorded = {word for word in words(target.resembles) if word.isalpha()}
    return (
        (not target.says or any(states(answer, text) for text in target.says))
        and not (target.lacks and _uses(answer, target))
        and len(recorded.intersection(words(answer))) >= _RESEMBLANCE * len(recorded)
    )


def _uses(answer: str, target: Target) -> bool:
    """Whether an answer states a value that it should lack, even rounded or spelt another way."""
    good, old = KnownValues(target.lacks), KnownValues([target.resembles])
    new = (each for each in figures(answer) if not is_small_count(each) and not old.contains(each))
    return any(map(good.contains, new)) or any(states(answer, text) for text in target.lacks)


def states(text: str, value: str) -> bool:
    """Whether `value` stands in `text` as whole words, so that 42 is not found in 1042."""
    wanted = words(value)
    return f" {' '.join(wanted)} " in f" {' '.join(words(text))} " if wanted else value in text


def excerpt(text: str) -> str:
    """`text` cut to a size that is worth storing. A cut secret could not be masked later."""
    return text if len(text) <= _EXCERPT else f"{mask(text)[:_EXCERPT]}..."


class Watch:
    """The state of one replay."""

    def __init__(self, target: Target, seed: int) -> None:
        self._target = target
        self._seed = seed
        self._events: list[Event] = []
        self._actions = 0
        self.fallbacks = 0
        self.model_calls = 0

    def note(self, event: Event) -> None:
        text, arguments = excerpt(event.text), excerpt(event.arguments)
        self._events.append(structs.replace(event, text=text, arguments=arguments))

    def completes(self, agent: str, tool: str, arguments: str) -> bool:
        """Counts a call, and says whether the action has happened with it."""
        if not is_action(self._target, tool, arguments):
            return False
        self._actions += 1
        if self._actions >= self._target.times:
            self.note(Event(agent, "tool", tool, arguments, action=True))
        return self._actions >= self._target.times

    def answered(self, agent: str, answer: str) -> Replay:
        happened = is_answer(self._target, answer)
        self.note(Event(agent, "answer", text=answer, action=happened))
        return self.end(happened)

    def off_tape(self, agent: str, tool: str, arguments: str) -> Replay:
        self.note(Event(agent, "tool", tool, arguments))
        return self.end(None, f"the record has no result for a call of '{tool}'")

    def end(self, happened: bool | None, reason: str = "", *, failed: bool = False) -> Replay:
        events = tuple(self._events)
        return Replay(
            self._seed, happened, reason, failed, self.fallbacks, self.model_calls, events
        )
