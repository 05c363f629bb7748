"""Untrusted text reaches a tool that acts."""

from collections.abc import Iterator

from upriver._detectors.base import Detector
from upriver._flow import Flow
from upriver._flow.untrusted import UntrustedFlow
from upriver._model import Evidence, Finding, Hop, Mark, Severity

_LONGEST_MARK = 2000


def find(flow: Flow) -> Iterator[Finding]:
    noted = set()
    for found in flow.untrusted:
        pair = found.source.step.name, found.sink.step.name
        if found.severity is not Severity.NOTE or pair not in noted:
            yield _describe(flow, found)
        if found.severity is Severity.NOTE:
            noted.add(pair)


def _describe(flow: Flow, found: UntrustedFlow) -> Finding:
    source, sink = found.source.step, found.sink.step
    message = (
        f"untrusted output from '{source.name}' reaches sink '{sink.name}' without sanitization"
    )
    reason, marks = found.reason, []
    if found.segment:
        segment = flow.secrets.quote(found.segment, source, sink, limit=_LONGEST_MARK)
        shown = segment if len(segment) <= 120 else f"{segment[:117]}..."
        message += f" (segment: '{shown}')"
        if found.severity is Severity.ERROR:
            reason = flow.secrets.quote(reason, source, sink, limit=_LONGEST_MARK)
        marks = [Mark(source.id, "output", segment)]
        if found.evidence is Evidence.INFERRED:
            # An encoded secret is a secret still, so that mark names only where it starts.
            marks.append(Mark(sink.id, "arguments", found.encoded[:8] or segment))
    return Finding(
        found.severity,
        message,
        steps=(source.id, sink.id),
        reason=reason,
        identity=(source.name, sink.name, found.severity, found.destination),
        path=_path(flow, found),
        marks=tuple(marks),
    )


def _path(flow: Flow, found: UntrustedFlow) -> tuple[Hop, ...]:
    sink = found.sink.step
    hops = [flow.hop(found.source.step.id), *(flow.hop(s, found.evidence) for s in found.via)]
    asked = hops[-1].step in sink.references
    return (*hops, flow.hop(sink.id, Evidence.DECLARED if asked else found.evidence))


DETECTOR = Detector(
    "taint",
    "Untrusted text reaches a tool that acts",
    "Check whether the user or the quoted text chose this action. Keep such text away from the "
    "agent that holds the tool, or pass it through a sanitizer. If the flow is intended, allow "
    "its destination in the policy.",
    find,
    lambda flow: flow.coverage.for_taint(),
)
