"""The two labels that travel through a run: degraded and untrusted."""

from typing import NamedTuple

from upriver._flow import Flow
from upriver._flow.failures import Fate
from upriver._flow.spread import Tainted, spread
from upriver._gate.runner import check_flow
from upriver._model import Finding, Severity


class Labels(NamedTuple):
    """A label that was not asked for is None."""

    flow: Flow
    tainted: list[Tainted] | None
    untrusted: list[Finding] | None
    lacks: list[str]

    @property
    def found(self) -> bool:
        flows = self.untrusted or ()
        still_open = self.tainted is not None and any(
            f.fate is Fate.OPEN for f in self.flow.failures
        )
        return still_open or any(f.severity is Severity.ERROR and not f.suppressed for f in flows)


def trace_labels(flow: Flow, label: str | None = None) -> Labels:
    tainted, untrusted, lacks = None, None, []
    if label != "untrusted":
        tainted = spread(flow)
        lacks.append(flow.coverage.for_results())
    if label != "degraded":
        findings = check_flow(flow).findings
        untrusted = [
            f for f in findings if f.detector == "taint" and f.severity is not Severity.NOTE
        ]
        lacks.append(flow.coverage.for_taint())
    return Labels(flow, tainted, untrusted, list(dict.fromkeys(filter(None, lacks))))
