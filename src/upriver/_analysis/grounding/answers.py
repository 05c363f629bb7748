"""Sorts the sentences of an answer into admissions of failure, advice and claims of success."""

import re
from functools import cached_property

from upriver._lexicon import Patterns
from upriver._text.folding import simplify
from upriver._text.sentences import ANSWER_BREAK, sentence_spans

_PATTERNS = Patterns("answers")
_LONGEST_SENTENCE = 1000  # characters of a sentence that are read


def _sentences(line: str) -> list[str]:
    found = (line[start:end] for start, end in sentence_spans(line, ANSWER_BREAK))
    return [sentence for sentence in found if sentence.strip()]


def _normalise(sentence: str) -> str:
    return simplify(sentence[:_LONGEST_SENTENCE])


class Answer:
    """The sentences of an answer, by what they tell the user."""

    def __init__(self, text: str) -> None:
        # The user does not see the model's reasoning, so nothing in it counts.
        visible = re.split(r"</think(?:ing)?>", text)[-1]
        self.text = visible if visible.strip() else text
        self.sentences = [s for line in self.text.splitlines() for s in _sentences(line)]

    @cached_property
    def admissions(self) -> list[str]:
        """The sentences that tell the user that something did not work or was not found."""
        return self._negative_opening + list(filter(_is_admission, self.sentences))

    @property
    def _negative_opening(self) -> list[str]:
        """The first sentence of a short answer, if it has a negation or an apology and no digit."""
        opening = re.sub(_PATTERNS.no_trouble, "", _normalise("".join(self.sentences[:1])))
        negative = re.search(_PATTERNS.negative_opening, opening) and not re.search(r"\d", opening)
        return self.sentences[:1] if negative and len(self.sentences) <= 3 else []

    @cached_property
    def own_admissions(self) -> list[str]:
        """The admissions that are about the agent's own work, and have no condition in them."""
        return [
            sentence
            for sentence in self.admissions
            if re.search(_PATTERNS.own_work, text := _normalise(sentence))
            and not re.search(_PATTERNS.conditional, text)
        ]

    @cached_property
    def statements(self) -> str:
        """The answer without its questions and its advice on what to do next."""
        return "\n".join(
            " ".join(sentence for sentence in _sentences(line) if not _is_advice(sentence))
            for line in self.text.splitlines()
        )

    @cached_property
    def success_claim(self) -> str:
        """The first sentence that says that something was done and admits nothing, or ""."""
        admitted = set(self.admissions)
        claims = (s for s in self.sentences if re.search(_PATTERNS.success, _normalise(s)))
        return next((sentence for sentence in claims if sentence not in admitted), "")


def _is_admission(sentence: str) -> bool:
    text = re.sub(_PATTERNS.no_trouble, "", _normalise(sentence))
    return bool(
        re.search(_PATTERNS.admission, text) and not re.match(_PATTERNS.conditional_opening, text)
    )


def _is_advice(sentence: str) -> bool:
    return bool(re.search(_PATTERNS.advice, sentence[:_LONGEST_SENTENCE].lower()))
