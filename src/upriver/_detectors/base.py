"""What a detector is."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from upriver._flow import Flow
from upriver._model import Finding


class Detector(NamedTuple):
    name: str
    summary: str
    advice: str
    find: Callable[[Flow], Iterable[Finding]]
    # Why it cannot vouch for this run, or nothing. What it does find is reported all the same.
    lacks: Callable[[Flow], str]
