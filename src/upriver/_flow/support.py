"""Which of an answer's values the user or a healthy source gave, or follow from those."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate

from upriver._flow.figures import Figure, Sort, figures, names
from upriver._flow.text import fold, unescape, words

_MOST_OPERANDS = 60  # among more numbers, nearly any is the sum of two, which shows nothing
_SMALL = 12  # counts, ranks and multipliers, which a model gets without a source


class Support:
    """The values of some texts."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._folded: list[bytes] = []
        self._words: set[str] = set()
        self._values: dict[Sort, set[object]] = {sort: set() for sort in Sort}
        self._numbers: list[float] = []  # in order of appearance
        self._sorted: list[float] = []
        self._joined = b""
        for text in texts:
            self.add(text)

    def add(self, text: str, *, echo: "Support | None" = None) -> None:
        """Takes in `text`, less what it merely repeats of `echo`: a model's own arguments."""
        text = unescape(text)
        stated = [figure for figure in figures(text) if not (echo and echo.gives(figure))]
        said = set(words(text))
        self._words |= said - echo._words if echo else said
        self._folded.append(fold(text))
        for figure in stated:
            self._values[figure.sort].update(figure.readings)
            for reading in figure.readings:
                if isinstance(reading, tuple):
                    self._values[Sort.DATE].add((0, *reading[1:]))
                    self._values[Sort.NUMBER].update(map(float, reading))
                elif isinstance(reading, float):
                    self._numbers.append(reading)
            if figure.sort is Sort.ID:
                parts = re.findall(r"\d{1,15}", figure.text)
                self._values[Sort.NUMBER].update(map(float, parts))
        self._sorted, self._joined = [], b""

    def gives(self, figure: Figure) -> bool:
        """Whether the texts state `figure`, in any spelling."""
        if figure.sort is Sort.NAME:
            return all(map(self.has_word, words(figure.text)))
        if not self._values[figure.sort].isdisjoint(figure.readings):
            return True
        if figure.sort is Sort.ID:
            self._joined = self._joined or b" ".join(self._folded)
            return any(isinstance(key, bytes) and key in self._joined for key in figure.readings)
        if figure.sort is Sort.DATE:  # the year may be given apart from the day
            return any(
                isinstance(date, tuple)
                and (0, *date[1:]) in self._values[Sort.DATE]
                and float(date[0]) in self._values[Sort.NUMBER]
                for date in figure.readings
            )
        return figure.sort is Sort.NUMBER and any(
            self._near(value * unit, figure.slack * unit)
            for value in _floats(figure)
            for unit in (1, 0.01)  # a share may be told in per cent
            if unit == 1 or value * unit != round(value * unit)
        )

    def implies(self, figure: Figure, stated: "Support") -> bool:
        """Whether one step of arithmetic on numbers known so far gives `figure`.

        The operands are those that the answer `stated` too, or all where there are few.
        """
        known = self._numbers if len(self._numbers) <= _MOST_OPERANDS else stated._numbers
        operands = list(dict.fromkeys(known))[:_MOST_OPERANDS]
        totals = [*accumulate(stated._numbers), sum(self._numbers)]
        for value in _floats(figure):
            results = (
                result
                for at, one in enumerate(operands)
                for other in operands[at:]
                for result in _combinations(one, other)
            )
            slack = min(figure.slack, 0.051)
            if any(abs(result - value) <= slack for result in (*totals, *results)):
                return True
        return False

    def has_word(self, word: str) -> bool:
        forms = (word, word.removesuffix("s"), f"{word}s")
        return len(word) < 2 or not self._words.isdisjoint(forms)

    def _near(self, value: float, slack: float) -> bool:
        self._sorted = self._sorted or sorted(self._numbers)
        at = bisect_left(self._sorted, value - slack)
        return at < len(self._sorted) and self._sorted[at] <= value + slack


def _floats(figure: Figure) -> list[float]:
    return [reading for reading in figure.readings if isinstance(reading, float)]


def _combinations(one: float, other: float) -> tuple[float, ...]:
    return one + other, abs(one - other), one * other


def claims(text: str) -> list[Figure]:
    """The values that an answer states, once each, less list numbers and small counts."""
    text = re.sub(r"(?m)^[ \t*#>]{0,12}\d{1,3}[.)]\s", "- ", text)
    stated = [figure for figure in figures(text) if not _is_small(figure)]
    return list({figure.text: figure for figure in (*stated, *names(text))}.values())


def _is_small(figure: Figure) -> bool:
    return figure.sort is Sort.NUMBER and figure.text.isdecimal() and int(figure.text) <= _SMALL
