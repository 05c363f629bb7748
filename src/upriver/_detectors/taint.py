"""Untrusted text reaches a tool that acts."""

from collections.abc import Iterator

from upriver._analysis import Analysis
from upriver._analysis.taint import UntrustedFlow
from upriver._detectors.base import Detector
from upriver._model import Evidence, Finding, Hop, Mark, Severity

_LONGEST_MARK = 2000


def find(analysis: Analysis) -> Iterator[Finding]:
    """A finding for each flow. Notes are given once for each pair of tools."""
    noted = set()
    for found in analysis.untrusted:
        pair = found.source.step.name, found.sink.step.name
        if found.severity is not Severity.NOTE or pair not in noted:
            yield _describe(analysis, found)
        if found.severity is Severity.NOTE:
            noted.add(pair)


def _describe(analysis: Analysis, found: UntrustedFlow) -> Finding:
    source, sink = found.source.step, found.sink.step
    message = (
        f"untrusted output from '{source.name}' reaches sink '{sink.name}' without sanitization"
    )
    reason, marks = found.reason, []
    if found.segment:
        segment = analysis.secrets.quote(found.segment, limit=_LONGEST_MARK)
        shown = segment if len(segment) <= 120 else f"{segment[:117]}..."
        message += f" (segment: '{shown}')"
        if found.severity is Severity.ERROR:
            reason = analysis.secrets.quote(reason, limit=_LONGEST_MARK)
        marks = [Mark(source.id, "output", segment)]
        if found.evidence is Evidence.INFERRED:
            # The encoded text may be a secret, so the mark holds only its first characters.
            marks.append(Mark(sink.id, "arguments", found.encoded[:8] or segment))
    return Finding(
        found.severity,
        message,
        steps=(source.id, sink.id),
        reason=reason,
        identity=(source.name, sink.name, found.severity, found.destination),
        path=_path(analysis, found),
        marks=tuple(marks),
    )


def _path(analysis: Analysis, found: UntrustedFlow) -> tuple[Hop, ...]:
    sink = found.sink.step
    hops = [
        analysis.hop(found.source.step.id),
        *(analysis.hop(s, found.evidence) for s in found.via),
    ]
    asked = hops[-1].step in sink.references
    return (*hops, analysis.hop(sink.id, Evidence.DECLARED if asked else found.evidence))


DETECTOR = Detector(
    "taint",
    "Untrusted text reaches a tool that acts",
    "Check whether the user or the quoted text chose this action. Keep such text away from the "
    "agent that holds the tool, or pass it through a sanitizer. If the flow is intended, allow "
    "its destination in the policy.",
    find,
    lambda analysis: analysis.coverage.for_taint(),
)
