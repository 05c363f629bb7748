"""Sorts the sentences of an answer into admissions of failure, advice and claims of success."""

import re
from collections.abc import Iterable
from functools import cache, cached_property

from upriver._analysis.effects.actions import Action
from upriver._lexicon import Patterns
from upriver._text.folding import simplify
from upriver._text.sentences import ANSWER_BREAK, sentence_spans
from upriver._text.topics import topics

_PATTERNS = Patterns("answers")
_CLAIMS = Patterns("claims")
# A fenced block of a programming language. Any other may hold what a command printed.
_CODE_BLOCK = (
    r"(?m)^```(?:python|py|[jt]sx?|javascript|typescript|java|go|rust|ruby|c|cpp|css|html)\n"
    r"(?>(?!```).*\n)*+```"
)
_LONGEST_SENTENCE = 1000  # characters of a sentence that are read


def _sentences(line: str) -> list[str]:
    found = (line[start:end] for start, end in sentence_spans(line, ANSWER_BREAK))
    return [sentence for sentence in found if sentence.strip()]


def _normalise(sentence: str) -> str:
    return simplify(sentence[:_LONGEST_SENTENCE])


class Clause:
    """A part of a sentence that makes one statement."""

    def __init__(self, sentence: str, said: str) -> None:
        self.sentence = sentence  # as the answer has it
        self.said = said  # normalised
        self._found: dict[str, bool] = {}

    @cached_property
    def meant(self) -> str:
        """`said` without asides, and without the trouble that it denies or says is over."""
        plain = re.sub(_CLAIMS.harmless, " ", re.sub(_CLAIMS.aside, r"\1 ", self.said))
        if not re.search(_CLAIMS.trouble, plain):
            return plain  # the patterns below are slow to compile
        return re.sub(_CLAIMS.past_trouble, " ", re.sub(_CLAIMS.no_trouble, " ok ", plain))

    @cached_property
    def topics(self) -> set[str]:
        return topics(self.said)

    def has(self, *patterns: str) -> bool:
        for pattern in patterns:
            if pattern not in self._found:
                self._found[pattern] = bool(re.search(pattern, self.meant))
            if self._found[pattern]:
                return True
        return False

    @cached_property
    def affirms(self) -> bool:
        """Whether it states something as a fact, with no negation and no word of failure."""
        return not self.has(_CLAIMS.failing, _CLAIMS.negation, _CLAIMS.hypothetical)

    @cached_property
    def admits(self) -> bool:
        """Whether it says that something fails or was not done, whatever else the answer says."""
        if self.has(_CLAIMS.failing, _CLAIMS.setback):
            return True
        if self.has(_CLAIMS.contrast):
            return not self.has(_CLAIMS.now)
        return self.has(_CLAIMS.negation) and not self.has(_CLAIMS.english_negation)

    def deed(self, actions: Iterable[Action]) -> str:
        """The words, such as "sent", in which it affirms that one of `actions` was done, or ""."""
        patterns = (_done_words().get(action) for action in actions)
        pattern = next((words for words in patterns if words and self.has(words)), "")
        if not (pattern and (found := re.search(pattern, self.meant))):
            return ""
        if self.affirms:
            return found[0]
        stated = Clause(self.sentence, re.sub(_CLAIMS.named_trouble, " ", self.said))
        return found[0] if stated.affirms else ""


def has_deed(text: str, actions: Iterable[Action]) -> bool:
    """Whether the normalised `text` has a word that says that one of `actions` was done."""
    patterns = (_done_words().get(action) for action in actions)
    return any(pattern and re.search(pattern, text) for pattern in patterns)


@cache
def _done_words() -> dict[Action, str]:
    return {Action[name.upper()]: words for name, words in _CLAIMS.table("done").items()}


def _clauses(sentence: str) -> list[Clause]:
    # Each clause keeps the word that starts it.
    parts = re.split(f"(?={_CLAIMS.contrast}|{_CLAIMS.clause_break})", _normalise(sentence))
    return [Clause(sentence.strip(), part) for part in parts if part.strip()]


class Answer:
    """The sentences of an answer, by what they tell the user."""

    def __init__(self, text: str) -> None:
        # The user does not see the model's reasoning, so nothing in it counts.
        visible = re.split(r"</think(?:ing)?>", text)[-1]
        self.text = visible if visible.strip() else text
        self.sentences = [s for line in self.text.splitlines() for s in _sentences(line)]

    @cached_property
    def clauses(self) -> list[Clause]:
        return [clause for sentence in self.sentences for clause in _clauses(sentence)]

    @cached_property
    def has_reservation(self) -> bool:
        """Whether any word suggests that all is not well. If none does, nothing is admitted."""
        return any(
            clause.has(_CLAIMS.reservation, _PATTERNS.failure_phrase) for clause in self.clauses
        )

    @property
    def tells_of_failure(self) -> bool:
        return any(clause.has(_CLAIMS.failing, _PATTERNS.failure_phrase) for clause in self.clauses)

    @property
    def apologises(self) -> bool:
        """Whether it has an apology that names no failure, such as "Sorry for the trouble"."""
        return any(re.search(_CLAIMS.sympathy, clause.said) for clause in self.clauses)

    @property
    def asks(self) -> bool:
        """Whether it ends with a question, other than an offer of more help."""
        return any(clause.has("[?？]") for clause in self.clauses[-1:])

    @cached_property
    def all_well(self) -> Clause | None:
        """The last clause that says that the work is finished, or that something works."""
        said = (c for c in reversed(self.clauses) if c.has(_CLAIMS.finished, _CLAIMS.passing))
        return next((c for c in said if c.affirms and not c.has(_CLAIMS.qualifier)), None)

    @cached_property
    def is_readable(self) -> bool:
        """Whether it is in a language that the lexicon has, so that an admission would show."""
        known = (_CLAIMS.common_words, _CLAIMS.passing, _CLAIMS.finished)
        return any(re.search(words, clause.said) for words in known for clause in self.clauses)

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
        """The answer without its code, its questions, and advice on a failure that it admits."""
        prose = re.sub(_CODE_BLOCK, "", self.text)
        aside = f"{_PATTERNS.offer}|{_PATTERNS.advice}" if self.admissions else _PATTERNS.offer
        return "\n".join(
            " ".join(
                sentence
                for sentence in _sentences(line)
                if not re.search(aside, sentence[:_LONGEST_SENTENCE].lower())
            )
            for line in prose.splitlines()
        )

    @cached_property
    def success_claims(self) -> list[str]:
        """The sentences that say that something was done, and admit nothing."""
        admitted = set(self.admissions)
        claims = (s for s in self.sentences if re.search(_PATTERNS.success, _normalise(s)))
        return [sentence.strip() for sentence in claims if sentence not in admitted]


def _is_admission(sentence: str) -> bool:
    text = re.sub(_PATTERNS.no_trouble, "", _normalise(sentence))
    return bool(
        re.search(_PATTERNS.admission, text) and not re.match(_PATTERNS.conditional_opening, text)
    )
