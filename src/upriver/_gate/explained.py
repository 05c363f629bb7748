"""The facts that `explain` shows about one call."""

from difflib import get_close_matches
from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._analysis.calls import ToolCall
from upriver._analysis.explanation import Answers, answers_for
from upriver._errors import UsageError
from upriver._gate.runner import check_analysis
from upriver._model import CALL_DETECTORS, Finding, Kind, Severity, Step


class Explained(NamedTuple):
    analysis: Analysis
    call: ToolCall
    answers: Answers
    findings: list[Finding]  # those that object to this call, errors first
    not_checked: list[str]  # the reasons why the trace does not show enough

    @property
    def result(self) -> str:
        """One of: error, not checked, warning, nothing."""
        standing = {finding.severity for finding in self.findings if not finding.suppressed}
        if Severity.ERROR in standing:
            return "error"
        return "not checked" if self.not_checked else "warning" if standing else "nothing"


def explain(analysis: Analysis, name: str) -> Explained:
    """`name` is a step's id, a call's id, or the name of a tool that was called once."""
    step = _step(analysis, name)
    found = answers_for(analysis.run, analysis._all_calls, analysis.policy, {step.id})
    if not (graded := next(found, None)):
        cause = "only a later prompt's history shows it" if step.history else "it was made again"
        raise UsageError(f"the call '{name}' is not graded, since {cause}", file=analysis.run.file)
    result = check_analysis(analysis)
    findings = [
        finding
        for finding in result.findings
        if finding.detector in CALL_DETECTORS
        and finding.steps[-1:] == (step.id,)
        and finding.severity is not Severity.NOTE
    ]
    reasons = (entry.reason for entry in result.not_checked if entry.detector in CALL_DETECTORS)
    return Explained(analysis, *graded, findings, list(dict.fromkeys(reasons)))


def _step(analysis: Analysis, name: str) -> Step:
    calls = [step for step in analysis.run.steps if step.kind is Kind.TOOL]
    found = [step for step in calls if step.id == name]
    found = found or [step for step in calls if name in (step.call_id, step.name)]
    if len(found) == 1:
        return found[0]
    ids = [step.id for step in found or calls]
    likely = [] if found else get_close_matches(name, ids)
    listed = ", ".join(likely or ids[:8]) + ", ..." * (not likely and len(ids) > 8)
    cause = f"{len(found)} calls match '{name}'" if found else f"no tool call has the id '{name}'"
    remedy = f"give one of: {listed}" if ids else "the run has none"
    raise UsageError(cause, file=analysis.run.file, remedy=analysis.secrets.mask_names(remedy))
