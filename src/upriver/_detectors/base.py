"""What a detector is."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._model import Finding


class Detector(NamedTuple):
    name: str
    summary: str
    advice: str
    find: Callable[[Analysis], Iterable[Finding]]
    # Why it cannot vouch for this run, or nothing. What it does find is reported all the same.
    why_unchecked: Callable[[Analysis], str]
