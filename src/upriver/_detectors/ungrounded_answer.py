"""An answer rests on a result that did not work, or claims what the trace contradicts."""

from collections.abc import Iterator
from typing import Literal

from upriver._analysis import Analysis
from upriver._analysis.grounding.judgement import NO_ANSWER, evidence_line
from upriver._detectors.base import Detector
from upriver._model import Finding, Kind, Mark, Severity, Step, Verdict

_LONGEST_PATH = 1000
_LONGEST_MARK = 200


def find(analysis: Analysis) -> Iterator[Finding]:
    for judgement in analysis.claims or analysis.false_claims:
        if not (answer := judgement.answer) or judgement.verdict is Verdict.UNKNOWN:
            continue
        marks = tuple(Mark(answer.id, _field(answer), value) for value in judgement.values)
        if not judgement.origin:
            is_false = judgement.verdict is Verdict.TAINTED
            path = judgement.path if len(judgement.path) > 1 else ()  # a reply alone is no path
            hops = tuple(analysis.hop(*hop) for hop in path)
            yield Finding(
                Severity.ERROR if is_false else Severity.WARNING,
                judgement.detail,
                steps=tuple(step for step, _ in judgement.path),
                identity=(answer.agent, *map(analysis.secrets.mask, judgement.identity)),
                path=hops,
                marks=marks,
            )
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
    """A run with no reply makes no claim, so that alone leaves nothing unchecked."""
    judgement = analysis.judgement
    return (
        judgement.detail if judgement.verdict is Verdict.UNKNOWN and judgement != NO_ANSWER else ""
    )


DETECTOR = Detector(
    "ungrounded-answer",
    "An answer rests on a result that failed, or claims work that was not done",
    "Repair the call that the finding names, and have the agent say when it has no data. If the "
    "tool may rightly return nothing, set may_be_empty for it in the policy.",
    find,
    _why_unchecked,
)
