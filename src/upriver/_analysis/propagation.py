"""Which steps lie downstream of a run's unresolved failures."""

from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._analysis.graph import Reach
from upriver._analysis.grounding.failures import Resolution
from upriver._model import Evidence, Verdict

# A longer path is cut to its last hops. Nothing is lost, as each step on it is listed too.
_LONGEST_PATH = 100


class TaintedStep(NamedTuple):
    """A step, and the path by which the degraded result of the step `origin` reached it."""

    step: str
    origin: str
    evidence: Evidence  # of the weakest edge on the path
    path: tuple[tuple[str, Evidence | None], ...]  # starts at the origin unless it was cut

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
            step,
            reach.origin(step),
            reach.evidence(step),
            reach.path(step, _hop_limit(reach, step)),
        )
        for step in reach
    }
    # Without declared references, the verdict decides whether the answer is tainted.
    if judgement.answer and not analysis.run.declared:
        answer = judgement.answer.id
        found.pop(answer, None)
        if judgement.verdict is Verdict.TAINTED and judgement.evidence:
            found[answer] = TaintedStep(
                answer, judgement.path[0][0], judgement.evidence, judgement.path
            )
    return [found[step.id] for step in analysis.run.steps if step.id in found]


def _hop_limit(reach: Reach, step: str) -> int | None:
    return None if reach.distance(step) <= _LONGEST_PATH else 2
