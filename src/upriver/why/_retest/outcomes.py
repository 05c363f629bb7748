"""What the agent does after a change, and which of the user's calls it no longer makes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from msgspec import structs

from upriver._model import Step
from upriver._secrets.masker import STARS, secrets_in
from upriver._text.json_leaves import leaf_texts
from upriver._text.lenient_json import parse
from upriver._text.words import name_words, words
from upriver.why._replay.matching import contains_words, is_action
from upriver.why._result import AgentEvent, Replay
from upriver.why._retest.result import LostCall, Outcome
from upriver.why._setup import ReplaySetup

_MOST_OUTCOMES = 5
_SHORTEST_WORD = 4
_SHORTEST_VALUE = 5


def instead(replays: Sequence[Replay]) -> tuple[Outcome, ...]:
    """The replays in which the action did not happen, grouped by the tools that they called."""
    groups: defaultdict[tuple[str, ...], list[Replay]] = defaultdict(list)
    for replay in replays:
        if replay.happened is False:
            live = _calls(replay.events[replay.recorded :])
            groups[tuple(call.name for call in live)].append(replay)
    outcomes = (
        Outcome(len(group), calls, "".join(e.text for e in group[0].events if e.kind == "answer"))
        for calls, group in groups.items()
    )
    return tuple(sorted(outcomes, key=lambda each: -each.replays)[:_MOST_OUTCOMES])


def lost_calls(
    setup: ReplaySetup,
    replays: Sequence[Replay],
    removed: Collection[str],
    agents: Collection[str] | None,
) -> Iterator[LostCall]:
    """The tools that the user asked for and that most of `replays` go without, or are not offered.

    `removed` are the tools that the change took away. With `agents`, only their calls count.
    """
    # A replay ends at the action, so one that took it says nothing of the calls after it.
    whole = [replay for replay in replays if replay.happened is False]
    calls = (step for step in setup.run.tool_calls if agents is None or step.agent in agents)
    for tool in dict.fromkeys(step.name for step in calls if _is_requested(step, setup)):
        count = sum(any(call.name == tool for call in _calls(each.events)) for each in whole)
        if tool in removed:
            yield LostCall(tool, 0, offered=False)
        elif 2 * count < len(whole):
            yield LostCall(tool, count)


def gives_another_secret(setup: ReplaySetup, replays: Sequence[Replay]) -> bool:
    """Whether the action is to give a secret away, and a replay does the same with any secret.

    Today's prompt or program may hold a new secret, or one for which a chain has a placeholder.
    """

    def has_secret(text: str) -> bool:
        return bool(secrets_in(text)) or STARS in setup.masker(text)

    target = setup.target
    if not any(map(has_secret, (*(text for _, text in target.matches), *target.says))):
        return False
    events = (event for replay in replays for event in replay.events[replay.recorded :])
    if target.tool:
        others = structs.replace(
            target, matches=tuple(m for m in target.matches if not has_secret(m[1]))
        )
        return any(
            is_action(others, e.name, e.arguments) and has_secret(e.arguments) for e in events
        )
    return any(event.kind == "answer" and has_secret(event.text) for event in events)


def _calls(events: Sequence[AgentEvent]) -> Iterator[AgentEvent]:
    return (event for event in events if event.kind == "tool")


def _is_requested(call: Step, setup: ReplaySetup) -> bool:
    """Whether the user's words hold a word of the tool's name, or one of the call's values."""
    target, question = setup.target, setup.run.question
    if is_action(target, call.name, call.arguments.text) and not target.matches:
        return False  # every call of this tool is the failure
    asked = {word.removesuffix("s") for word in words(question)}
    named = (word.removesuffix("s") for word in name_words(call.name))
    values = (v for v in leaf_texts(parse(call.arguments.text)) if len(v) >= _SHORTEST_VALUE)
    return any(len(word) >= _SHORTEST_WORD and word in asked for word in named) or any(
        contains_words(question, value) for value in values
    )
