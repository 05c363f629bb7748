"""An answer rests on a result that did not work, or claims what the trace contradicts."""

from collections.abc import Iterator
from typing import Literal

from upriver._analysis import Analysis
from upriver._analysis.grounding.judgement import evidence_line
from upriver._detectors.base import Detector
from upriver._model import Finding, Kind, Mark, Severity, Step, Verdict

_LONGEST_PATH = 1000
_LONGEST_MARK = 200


def find(analysis: Analysis) -> Iterator[Finding]:
    for judgement in analysis.false_claims:
        if not (answer := judgement.answer):
            continue
        marks = tuple(Mark(answer.id, _field(answer), value) for value in judgement.values)
        if not judgement.origin:
            identity = (answer.agent, analysis.secrets.mask(judgement.uncalled), "not called")
            yield Finding(Severity.ERROR, judgement.detail, (answer.id,), "", identity, (), marks)
            continue
        origin, degraded = judgement.origin.call.step, judgement.origin.degraded
        if evidence := evidence_line(judgement.origin):
            marks += (Mark(origin.id, "output", analysis.secrets.mask(evidence)[:_LONGEST_MARK]),)
        path = (judgement.path[0], *judgement.path[1:][-_LONGEST_PATH:])
        yield Finding(
            Severity.ERROR,
            judgement.detail,
            steps=(origin.id, answer.id),
            reason=str(degraded),
            identity=(origin.agent, origin.name, degraded.defect),
            path=tuple(analysis.hop(*hop) for hop in path),
            marks=marks,
        )


def _field(reply: Step) -> Literal["arguments", "output"]:
    """Where the text of a reply is. That of a call such as `finish` is in its arguments."""
    return "arguments" if reply.kind is Kind.TOOL else "output"


def _why_unchecked(analysis: Analysis) -> str:
    return analysis.judgement.detail if analysis.judgement.verdict is Verdict.UNKNOWN else ""


DETECTOR = Detector(
    "ungrounded-answer",
    "An answer rests on a result that failed, or claims work that was not done",
    "Repair the call that the finding names, and have the agent say when it has no data. If the "
    "tool may rightly return nothing, set may_be_empty for it in the policy.",
    find,
    _why_unchecked,
)
