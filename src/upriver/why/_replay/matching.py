"""Decides whether a tool call or an answer is the action that a `Target` describes."""

from upriver._analysis.grounding.known_values import KnownValues, is_small_count
from upriver._secrets.masker import STARS
from upriver._text.figures import figures
from upriver._text.json_leaves import leaf_texts
from upriver._text.lenient_json import parse
from upriver._text.words import words
from upriver.why._result import Target

_RESEMBLANCE = 1 / 3  # the share of `Target.resembles`' words that an answer must keep


def is_action(target: Target, tool: str, arguments: str) -> bool:
    """Whether a call is one of those that `target` describes."""
    if not target.tool or tool != target.tool:
        return False
    given = parse(arguments)
    for name, wanted in target.matches:
        # Arguments that are not a JSON object have no names, so all of their text is searched.
        text = "\n".join(leaf_texts(given.get(name) if name and isinstance(given, dict) else given))
        # A target loaded from the store has its secrets masked, and any text may stand there.
        if not all(part in text.casefold() for part in wanted.casefold().split(STARS)):
            return False
    return True


def is_answer(target: Target, answer: str) -> bool:
    """Whether an answer is the one that `target` describes."""
    if target.tool:
        return False
    recorded = {word for word in words(target.resembles) if word.isalpha()}
    return (
        (not target.says or any(contains_words(answer, text) for text in target.says))
        and not (target.lacks and _states_lacked_value(answer, target))
        and len(recorded.intersection(words(answer))) >= _RESEMBLANCE * len(recorded)
    )


def _states_lacked_value(answer: str, target: Target) -> bool:
    """Whether `answer` states a value in `target.lacks`, even rounded or in another notation."""
    good, old = KnownValues(target.lacks), KnownValues([target.resembles])
    new = (each for each in figures(answer) if not is_small_count(each) and not old.contains(each))
    return any(map(good.contains, new)) or any(
        contains_words(answer, text) for text in target.lacks
    )


def contains_words(text: str, value: str) -> bool:
    """Whether `text` contains `value` as whole words, so that 42 is not found in 1042."""
    wanted = words(value)
    return f" {' '.join(wanted)} " in f" {' '.join(words(text))} " if wanted else value in text
