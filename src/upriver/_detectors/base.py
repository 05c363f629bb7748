"""The type that every detector has."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._model import Finding


class Detector(NamedTuple):
    """One check of a run."""

    name: str
    summary: str  # what it finds
    advice: str  # what to do about a finding
    find: Callable[[Analysis], Iterable[Finding]]
    # Why the run could not be fully checked, or "". Any findings are reported either way.
    why_unchecked: Callable[[Analysis], str]
