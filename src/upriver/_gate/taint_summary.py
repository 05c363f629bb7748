"""The facts that `taint` shows: where a run's degraded results and untrusted text went."""

from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._analysis.grounding.failures import Resolution
from upriver._analysis.propagation import TaintedStep, tainted_steps
from upriver._gate.runner import check_analysis
from upriver._model import Finding, Severity


class TaintSummary(NamedTuple):
    """What `taint` shows of one run. `tainted` or `untrusted` is None if it was not asked for."""

    analysis: Analysis
    tainted: list[TaintedStep] | None
    untrusted: list[Finding] | None
    not_checked: list[str]  # the reasons why the trace does not show enough

    @property
    def found(self) -> bool:
        """Whether `taint` exits 1: a failure is left open, or an untrusted flow is an error."""
        flows = self.untrusted or ()
        still_open = self.tainted is not None and any(
            f.resolution is Resolution.OPEN for f in self.analysis.failures
        )
        return still_open or any(f.severity is Severity.ERROR and not f.suppressed for f in flows)


def summarise_taint(analysis: Analysis, label: str | None = None) -> TaintSummary:
    """Follows `label` through the run: "degraded", "untrusted", or both if it is None."""
    tainted, untrusted, reasons = None, None, []
    if label != "untrusted":
        tainted = tainted_steps(analysis)
        reasons.append(analysis.coverage.for_results())
    if label != "degraded":
        findings = check_analysis(analysis).findings
        untrusted = [
            f for f in findings if f.detector == "taint" and f.severity is not Severity.NOTE
        ]
        reasons.append(analysis.why_taint_unchecked())
    return TaintSummary(analysis, tainted, untrusted, list(dict.fromkeys(filter(None, reasons))))
