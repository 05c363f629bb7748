"""The two labels that travel through a run: degraded and untrusted."""

from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._analysis.grounding.failures import Resolution
from upriver._analysis.propagation import TaintedStep, tainted_steps
from upriver._gate.runner import check_analysis
from upriver._model import Finding, Severity


class TaintSummary(NamedTuple):
    """A label that was not asked for is None."""

    analysis: Analysis
    tainted: list[TaintedStep] | None
    untrusted: list[Finding] | None
    not_checked: list[str]  # the reasons why the trace does not show enough

    @property
    def found(self) -> bool:
        flows = self.untrusted or ()
        still_open = self.tainted is not None and any(
            f.resolution is Resolution.OPEN for f in self.analysis.failures
        )
        return still_open or any(f.severity is Severity.ERROR and not f.suppressed for f in flows)


def summarise_taint(analysis: Analysis, label: str | None = None) -> TaintSummary:
    tainted, untrusted, lacks = None, None, []
    if label != "untrusted":
        tainted = tainted_steps(analysis)
        lacks.append(analysis.coverage.for_results())
    if label != "degraded":
        findings = check_analysis(analysis).findings
        untrusted = [
            f for f in findings if f.detector == "taint" and f.severity is not Severity.NOTE
        ]
        lacks.append(analysis.coverage.for_taint())
    return TaintSummary(analysis, tainted, untrusted, list(dict.fromkeys(filter(None, lacks))))
