"""The values that an answer claims, and whether known texts state or imply them."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from upriver._lexicon import WordLists
from upriver._text.encodings import unescape
from upriver._text.figures import Figure, FigureKind, figures, names
from upriver._text.folding import fold
from upriver._text.words import words

_MOST_OPERANDS = 40
_SMALL_COUNT = 12  # up to this, a number is mostly a count or a rank, which needs no source
_WORDS = WordLists("figures")


class _Text(NamedTuple):
    text: str
    echo: str  # the values of this text do not count in it
    numbers: list[float]  # in order of appearance, once its figures are read


class KnownValues:
    """The figures and words of some texts, such as the user's messages and the healthy results.

    A reply mostly states what has just been read. So the texts are read from the latest back, and
    only until the value that is asked for turns up.
    """

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._texts: list[_Text] = []
        self._unfolded: list[str] = []
        self._folded = bytearray()
        self._with_unread_words: list[_Text] = []
        self._words: set[str] = set()
        self._with_unread_figures: list[_Text] = []
        self._values: defaultdict[FigureKind, set[object]] = defaultdict(set)
        self._sorted: list[float] = []
        for text in texts:
            self.add(text)

    def add(self, text: str, *, echo: str = "") -> None:
        """Adds the values of `text`, except those that `echo` has too.

        A result that repeats its call's arguments is no source for them: the model wrote those.
        """
        self._texts.append(added := _Text(text, echo, []))
        self._unfolded.append(text)
        self._with_unread_words.append(added)
        self._with_unread_figures.append(added)

    def contains(self, figure: Figure) -> bool:
        """Whether the texts state `figure`, in any spelling."""
        if figure.kind is FigureKind.NAME:
            return all(map(self.has_word, words(figure.text)))
        if figure.kind is FigureKind.ID:
            while self._unfolded:
                self._folded += fold(unescape(self._unfolded.pop())) + b" "
            return any(isinstance(key, bytes) and key in self._folded for key in figure.readings)
        count = 1
        while not (is_read := self._has_read(figure)) and self._with_unread_figures:
            self._read_figures(count)
            count *= 2
        return is_read

    def _read_figures(self, count: int) -> None:
        """Takes in those of the last `count` texts that are still unread."""
        for text, echo, numbers in self._with_unread_figures[-count:]:
            given = KnownValues([echo]) if echo else None
            for figure in figures(unescape(text)):
                if not (given and given.contains(figure)):
                    self._note(figure, numbers)
            self._sorted += numbers
        del self._with_unread_figures[-count:]
        self._sorted.sort()

    def _note(self, figure: Figure, numbers: list[float]) -> None:
        self._values[figure.kind].update(figure.readings)
        for reading in figure.readings:
            if isinstance(reading, tuple):
                self._values[FigureKind.DATE].add((0, *reading[1:]))
                self._values[FigureKind.NUMBER].update(map(float, reading))
            elif isinstance(reading, float):
                numbers.append(reading)
        if figure.kind is FigureKind.ID:
            self._values[FigureKind.NUMBER].update(map(float, re.findall(r"\d{1,15}", figure.text)))

    def _numbers(self) -> list[float]:
        """All of them, in order of appearance."""
        self._read_figures(len(self._with_unread_figures))
        return [number for text in self._texts for number in text.numbers]

    def _has_read(self, figure: Figure) -> bool:
        if not self._values[figure.kind].isdisjoint(figure.readings):
            return True
        if figure.kind is FigureKind.DATE:  # the year may be given apart from the day
            return any(
                isinstance(date, tuple)
                and (0, *date[1:]) in self._values[FigureKind.DATE]
                and float(date[0]) in self._values[FigureKind.NUMBER]
                for date in figure.readings
            )
        units = (1, 0.01) if figure.text.endswith("%") else (1,)
        return any(
            self._has_number_near(value * unit, figure.tolerance * unit)
            for value in _floats(figure)
            for unit in units
        )

    def implies(self, figure: Figure, stated: "KnownValues") -> bool:
        """Whether `figure` is a sum, difference, product, ratio or percentage of known numbers.

        With many operands, almost any round number is such a result by chance. So only those in
        `stated`, which the answer gives too, are used, unless there are few known numbers or
        `figure` has more than three significant digits.
        """
        precise = len(re.sub(r"\D", "", figure.text).strip("0")) > 3
        numbers, given = self._numbers(), stated._numbers()
        known = numbers if precise or len(numbers) <= _SMALL_COUNT else []
        operands = list(dict.fromkeys((*given, *known)))[:_MOST_OPERANDS]
        counts = [n for n in numbers[:_MOST_OPERANDS] if n.is_integer() and 1 < n <= 31]
        results = {*accumulate(given), sum(numbers), sum(set(numbers))}
        for one in operands:
            results.update(one * count for count in (*counts, 7))
            for other in operands:
                results.update((one + other, one - other, one * other))
                if other and figure.text.endswith("%"):
                    results.update((100 * one / other, 100 * abs(one - other) / other))
                elif other and not figure.text.endswith(".0") and figure.tolerance < 0.5:
                    results.add(one / other)
        tolerance = figure.tolerance if figure.text.endswith("%") else min(figure.tolerance, 0.051)
        return any(
            abs(result - value) <= tolerance for value in _floats(figure) for result in results
        )

    def has_word(self, word: str) -> bool:
        forms = (word, word.removesuffix("s"), f"{word}s")
        while len(word) > 1 and self._words.isdisjoint(forms) and self._with_unread_words:
            text, echo, _ = self._with_unread_words.pop()
            self._words |= set(words(unescape(text))).difference(words(unescape(echo)))
        return len(word) < 2 or not self._words.isdisjoint(forms)

    def _has_number_near(self, value: float, tolerance: float) -> bool:
        at = bisect_left(self._sorted, value - tolerance)
        return at < len(self._sorted) and self._sorted[at] <= value + tolerance


def _floats(figure: Figure) -> list[float]:
    return [reading for reading in figure.readings if isinstance(reading, float)]


def claims(text: str) -> list[Figure]:
    """The distinct values that the answer `text` states, without the numbers of list items.

    Small numbers are mostly counts, so they are returned only if there is no other value.
    """
    unnumbered = re.sub(r"(?m)^[ \t*#>]{0,12}\d{1,3}[.)]\s", "- ", text)
    stated = list(figures(unnumbered))
    # In a language that capitalises every noun, such as German, capitals show no names.
    named = (
        [] if len(_WORDS.capitalised_nouns_markers & set(words(text))) > 1 else list(names(text))
    )
    specific = [figure for figure in (*stated, *named) if not is_small_count(figure)]
    return list({figure.text: figure for figure in specific or stated}.values())


def is_small_count(figure: Figure) -> bool:
    return (
        figure.kind is FigureKind.NUMBER
        and figure.text.isdecimal()
        and int(figure.text) <= _SMALL_COUNT
    )
