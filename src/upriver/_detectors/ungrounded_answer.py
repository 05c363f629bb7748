"""The final answer rests on a result that did not work."""

from collections.abc import Iterator

from upriver._analysis import Analysis
from upriver._detectors.base import Detector
from upriver._model import Finding, Mark, Severity, Verdict

_LONGEST_PATH = 1000


def find(analysis: Analysis) -> Iterator[Finding]:
    judgement = analysis.judgement
    if judgement.verdict is Verdict.TAINTED and judgement.origin and judgement.answer:
        origin, answer = judgement.origin.call.step, judgement.answer
        path = (judgement.path[0], *judgement.path[1:][-_LONGEST_PATH:])
        yield Finding(
            Severity.ERROR,
            judgement.detail,
            steps=(origin.id, answer.id),
            reason=str(judgement.origin.degraded),
            identity=(origin.agent, origin.name, judgement.origin.degraded.defect),
            path=tuple(analysis.hop(*hop) for hop in path),
            marks=tuple(Mark(answer.id, "output", value) for value in judgement.values),
        )


def _why_unchecked(analysis: Analysis) -> str:
    return analysis.judgement.detail if analysis.judgement.verdict is Verdict.UNKNOWN else ""


DETECTOR = Detector(
    "ungrounded-answer",
    "The final answer rests on a tool result that failed or came back empty",
    "Repair the call that the finding names, and have the agent say when it has no data. If the "
    "tool may rightly return nothing, set may_be_empty for it in the policy.",
    find,
    _why_unchecked,
)
