"""How far a run's degraded results got."""

from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._analysis.graph import Reach
from upriver._analysis.grounding.failures import Resolution
from upriver._model import Evidence, Verdict

# Every step on a longer path has a path of its own listed, so nothing is lost by cutting it.
_LONGEST_PATH = 100


class TaintedStep(NamedTuple):
    step: str
    origin: str
    evidence: Evidence  # that of the weakest hop
    path: tuple[tuple[str, Evidence | None], ...]  # from the origin, unless it is too long

    @property
    def complete(self) -> bool:
        return self.path[0][0] == self.origin


def tainted_steps(analysis: Analysis) -> list[TaintedStep]:
    """The steps downstream of a degraded result that was left open, in the run's order."""
    origins = [
        failure.call.step.id
        for failure in analysis.failures
        if failure.resolution is Resolution.OPEN
    ]
    if not origins:
        return []
    reach, judgement = Reach(analysis.graph, origins), analysis.judgement
    found = {
        step: TaintedStep(
            step, reach.origin(step), reach.evidence(step), reach.path(step, _hops(reach, step))
        )
        for step in reach
    }
    if (
        judgement.answer and not analysis.run.declared
    ):  # here the verdict's rules speak for the answer
        answer = judgement.answer.id
        found.pop(answer, None)
        if judgement.verdict is Verdict.TAINTED and judgement.evidence:
            found[answer] = TaintedStep(
                answer, judgement.path[0][0], judgement.evidence, judgement.path
            )
    return [found[step.id] for step in analysis.run.steps if step.id in found]


def _hops(reach: Reach, step: str) -> int | None:
    return None if reach.distance(step) <= _LONGEST_PATH else 2
