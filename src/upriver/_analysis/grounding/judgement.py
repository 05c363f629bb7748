"""A verdict, with its evidence."""

from collections.abc import Sequence
from typing import NamedTuple

from upriver._analysis.grounding.failures import Failure
from upriver._analysis.status import Defect
from upriver._analysis.status.defects import clip
from upriver._model import Evidence, Status, Step, Verdict

_LONGEST_QUOTE = 200
_FIRST_LINES = 4


class Judgement(NamedTuple):
    """The verdict on a reply, the failure behind it, and the path between the two."""

    verdict: Verdict
    detail: str
    answer: Step | None = None
    origin: Failure | None = None
    evidence: Evidence | None = None
    path: tuple[tuple[str, Evidence | None], ...] = ()  # each step, and the edge that leads to it
    values: tuple[str, ...] = ()  # the answer's unsupported claims
    identity: tuple[str, ...] = ()  # for the fingerprint, if no failure is behind it


NO_ANSWER = Judgement(Verdict.UNKNOWN, "the trace has no final answer step")


def tainted(
    failure: Failure,
    reply: Step,
    detail: str,
    values: Sequence[str],
    evidence: Evidence = Evidence.CONTEXT,
) -> Judgement:
    path = ((failure.call.step.id, None), (reply.id, evidence))
    return Judgement(Verdict.TAINTED, detail, reply, failure, evidence, path, tuple(values))


def describe(failure: Failure) -> str:
    """What happened to the call, as a clause."""
    step, defect = failure.call.step, failure.degraded.defect
    if step.status is Status.REFUSED:
        return f"'{step.name}' was refused"
    outcome = {Defect.ERROR: "failed", Defect.EMPTY: "returned nothing"}
    return f"'{step.name}' {outcome.get(defect, f'returned a {defect} result')}"


def shown(failure: Failure) -> str:
    """The line of the result that shows the failure, as the end of the clause of `describe`."""
    line = evidence_line(failure)
    return f" with {quote([line])}" if line else ""


def evidence_line(failure: Failure) -> str:
    step = failure.call.step
    lines = (step.output.text or step.error).lstrip().split("\n", _FIRST_LINES)[:_FIRST_LINES]
    first = next((line for line in lines if any(map(str.isalnum, line))), "")  # not a bare `{`
    return (failure.degraded.evidence or first).strip()


def traces_to(origin: Failure, evidence: Evidence) -> str:
    source = f"{origin.degraded.defect} source '{origin.call.step.id}'"
    article = "an" if evidence is Evidence.INFERRED else "a"
    return f"final answer traces to {source} through {article} {evidence} path"


def quote(values: Sequence[str]) -> str:
    more = f" and {len(values) - 6} more" if len(values) > 6 else ""
    return ", ".join(f"'{clip(value, _LONGEST_QUOTE)}'" for value in values[:6]) + more
