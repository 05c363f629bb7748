"""x"""

from upriver._analysis.grounding.known_values import KnownValues, is_small_count
from upriver._text.figures import figures
from upriver._text.lenient_json import parse
from upriver._text.words import words
from upriver.why._masking import mask_text
from upriver.why._replay.edits import leaves
from upriver.why._result import Target

_RESEMBLANCE = 1 / 3  # of the recorded answer's words


def is_action(target: Target, tool: str, arguments: str) -> bool:
    """Whether a call is one of those that `target` describes."""
    if not target.tool or tool != target.tool:
        return False
    given = parse(arguments)
    for name, wanted in target.matches:
        # Arguments that are not valid JSON have no names, and still show what was meant.
        text = "\n".join(leaves(given.get(name) if name and isinstance(given, dict) else given))
        # A stored target has its secrets masked.
        if wanted.casefold() not in text.casefold() and wanted not in mask_text(text):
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
    """Whether an answer states a value that it should lack, even rounded or spelt another way."""
    good, old = KnownValues(target.lacks), KnownValues([target.resembles])
    new = (each for each in figures(answer) if not is_small_count(each) and not old.contains(each))
    return any(map(good.contains, new)) or any(
        contains_words(answer, text) for text in target.lacks
    )


def contains_words(text: str, value: str) -> bool:
    """Whether `value` stands in `text` as whole words, so that 42 is not found in 1042."""
    wanted = words(value)
    return f" {' '.join(wanted)} " in f" {' '.join(words(text))} " if wanted else value in text
