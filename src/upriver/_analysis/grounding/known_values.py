"""Which of an answer's values the user or a healthy source gave, or follow from those."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate

from upriver._text.encodings import unescape
from upriver._text.figures import Figure, FigureKind, figures, names
from upriver._text.folding import fold
from upriver._text.words import words

_MOST_OPERANDS = 40
_SMALL = 12  # counts, ranks and multipliers, which a model gets without a source
_GERMAN = frozenset("der die das und ist sind bei mit von ein eine nicht ich sie wurde".split())


class KnownValues:
    """The values of some texts."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._folded: list[bytes] = []
        self._words: set[str] = set()
        self._values: dict[FigureKind, set[object]] = {sort: set() for sort in FigureKind}
        self._numbers: list[float] = []  # in order of appearance
        self._sorted: list[float] = []
        self._joined = b""
        for text in texts:
            self.add(text)

    def add(self, text: str, *, echo: "KnownValues | None" = None) -> None:
        """Takes in `text`, less what it merely repeats of `echo`: a model's own arguments."""
        text = unescape(text)
        stated = [figure for figure in figures(text) if not (echo and echo.contains(figure))]
        said = set(words(text))
        self._words |= said - echo._words if echo else said
        self._folded.append(fold(text))
        for figure in stated:
            self._values[figure.sort].update(figure.readings)
            for reading in figure.readings:
                if isinstance(reading, tuple):
                    self._values[FigureKind.DATE].add((0, *reading[1:]))
                    self._values[FigureKind.NUMBER].update(map(float, reading))
                elif isinstance(reading, float):
                    self._numbers.append(reading)
            if figure.sort is FigureKind.ID:
                parts = re.findall(r"\d{1,15}", figure.text)
                self._values[FigureKind.NUMBER].update(map(float, parts))
        self._sorted, self._joined = [], b""

    def contains(self, figure: Figure) -> bool:
        """Whether the texts state `figure`, in any spelling."""
        if figure.sort is FigureKind.NAME:
            return all(map(self.has_word, words(figure.text)))
        if not self._values[figure.sort].isdisjoint(figure.readings):
            return True
        if figure.sort is FigureKind.ID:
            self._joined = self._joined or b" ".join(self._folded)
            return any(isinstance(key, bytes) and key in self._joined for key in figure.readings)
        if figure.sort is FigureKind.DATE:  # the year may be given apart from the day
            return any(
                isinstance(date, tuple)
                and (0, *date[1:]) in self._values[FigureKind.DATE]
                and float(date[0]) in self._values[FigureKind.NUMBER]
                for date in figure.readings
            )
        units = (1, 0.01) if figure.text.endswith("%") else (1,)
        return any(
            self._near(value * unit, figure.slack * unit)
            for value in _floats(figure)
            for unit in units
        )

    def implies(self, figure: Figure, stated: "KnownValues") -> bool:
        """Whether a sum, a difference, a multiple or a share of known numbers gives `figure`.

        Among many numbers nearly any round one is such a result, which shows nothing. So the
        operands are those that the answer `stated` too, unless the figure is a precise one.
        """
        precise = len(re.sub(r"\D", "", figure.text).strip("0")) > 3
        known = self._numbers if precise or len(self._numbers) <= _SMALL else []
        operands = list(dict.fromkeys((*stated._numbers, *known)))[:_MOST_OPERANDS]
        counts = [n for n in self._numbers[:_MOST_OPERANDS] if n.is_integer() and 1 < n <= 31]
        results = {*accumulate(stated._numbers), sum(self._numbers), sum(set(self._numbers))}
        for one in operands:
            results.update(one * count for count in (*counts, 7))
            for other in operands:
                results.update((one + other, one - other, one * other))
                if other and figure.text.endswith("%"):
                    results.update((100 * one / other, 100 * abs(one - other) / other))
                elif other and not figure.text.endswith(".0") and figure.slack < 0.5:
                    results.add(one / other)
        slack = figure.slack if figure.text.endswith("%") else min(figure.slack, 0.051)
        return any(abs(result - value) <= slack for value in _floats(figure) for result in results)

    def has_word(self, word: str) -> bool:
        forms = (word, word.removesuffix("s"), f"{word}s")
        return len(word) < 2 or not self._words.isdisjoint(forms)

    def _near(self, value: float, slack: float) -> bool:
        self._sorted = self._sorted or sorted(self._numbers)
        at = bisect_left(self._sorted, value - slack)
        return at < len(self._sorted) and self._sorted[at] <= value + slack


def _floats(figure: Figure) -> list[float]:
    return [reading for reading in figure.readings if isinstance(reading, float)]


def claims(text: str) -> list[Figure]:
    """The values that an answer states, once each, less list numbers.

    Small numbers are mostly counts, so they are taken only from an answer that has nothing else.
    """
    unnumbered = re.sub(r"(?m)^[ \t*#>]{0,12}\d{1,3}[.)]\s", "- ", text)
    stated = list(figures(unnumbered))
    # German capitalises every noun, so there a capital shows no name.
    named = [] if len(_GERMAN & set(words(text))) > 1 else list(names(text))
    telling = [figure for figure in (*stated, *named) if not is_small_count(figure)]
    return list({figure.text: figure for figure in telling or stated}.values())


def is_small_count(figure: Figure) -> bool:
    return (
        figure.sort is FigureKind.NUMBER and figure.text.isdecimal() and int(figure.text) <= _SMALL
    )
