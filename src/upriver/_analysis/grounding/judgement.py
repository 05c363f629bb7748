"""A verdict, with its evidence."""

from typing import NamedTuple

from upriver._analysis.grounding.failures import Failure
from upriver._model import Evidence, Step, Verdict


class Judgement(NamedTuple):
    """The verdict on a run's answer, the failure behind it, and the path between the two."""

    verdict: Verdict
    detail: str
    answer: Step | None = None
    origin: Failure | None = None
    evidence: Evidence | None = None
    path: tuple[tuple[str, Evidence | None], ...] = ()  # each step, and the edge that leads to it
    values: tuple[str, ...] = ()  # the answer's unsupported claims
