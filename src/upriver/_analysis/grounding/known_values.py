"""The values that an answer claims, and whether known texts state or imply them."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate

from upriver._lexicon import WordLists
from upriver._text.encodings import unescape
from upriver._text.figures import Figure, FigureKind, figures, names
from upriver._text.folding import fold
from upriver._text.words import words

_MOST_OPERANDS = 40
_SMALL_COUNT = 12  # up to this, a number is mostly a count or a rank, which needs no source
_WORDS = WordLists("figures")


class KnownValues:
    """The figures and words of some texts, such as the user's messages and the healthy results."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._folded = bytearray()
        self._words: set[str] = set()
        self._values: dict[FigureKind, set[object]] = {kind: set() for kind in FigureKind}
        self._numbers: list[float] = []  # in order of appearance
        self._sorted: list[float] = []
        for text in texts:
            self.add(text)

    def add(self, text: str, *, exclude: "KnownValues | None" = None) -> None:
        """Adds the values of `text`, except those in `exclude`.

        A result that repeats its call's arguments is no source for them: the model wrote those.
        """
        text = unescape(text)
        stated = [figure for figure in figures(text) if not (exclude and exclude.contains(figure))]
        new_words = set(words(text))
        self._words |= new_words - exclude._words if exclude else new_words
        self._folded += fold(text) + b" "
        for figure in stated:
            self._values[figure.kind].update(figure.readings)
            for reading in figure.readings:
                if isinstance(reading, tuple):
                    self._values[FigureKind.DATE].add((0, *reading[1:]))
                    self._values[FigureKind.NUMBER].update(map(float, reading))
                elif isinstance(reading, float):
                    self._numbers.append(reading)
            if figure.kind is FigureKind.ID:
                parts = re.findall(r"\d{1,15}", figure.text)
                self._values[FigureKind.NUMBER].update(map(float, parts))

    def contains(self, figure: Figure) -> bool:
        """Whether the texts state `figure`, in any spelling."""
        if figure.kind is FigureKind.NAME:
            return all(map(self.has_word, words(figure.text)))
        if not self._values[figure.kind].isdisjoint(figure.readings):
            return True
        if figure.kind is FigureKind.ID:
            return any(isinstance(key, bytes) and key in self._folded for key in figure.readings)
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
        known = self._numbers if precise or len(self._numbers) <= _SMALL_COUNT else []
        operands = list(dict.fromkeys((*stated._numbers, *known)))[:_MOST_OPERANDS]
        counts = [n for n in self._numbers[:_MOST_OPERANDS] if n.is_integer() and 1 < n <= 31]
        results = {*accumulate(stated._numbers), sum(self._numbers), sum(set(self._numbers))}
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
        return len(word) < 2 or not self._words.isdisjoint(forms)

    def _has_number_near(self, value: float, tolerance: float) -> bool:
        if added := self._numbers[len(self._sorted) :]:
            self._sorted = sorted(self._sorted + added)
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
