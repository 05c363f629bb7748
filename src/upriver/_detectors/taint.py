"""Untrusted text reaches a tool that acts."""

from collections.abc import Callable, Iterator

from upriver._analysis import Analysis
from upriver._analysis.taint import Flow
from upriver._detectors.base import Detector
from upriver._model import Evidence, Finding, Hop, Kind, Mark, Severity, Status, Step
from upriver._text.terminal import shorten

_LONGEST_MARK = 2000


def find(analysis: Analysis) -> Iterator[Finding]:
    """A finding for each flow. Notes that no rule gave are given once for each pair of tools."""
    noted = set()
    for flow in analysis.untrusted:
        if flow.severity is Severity.NOTE and not flow.segment:
            if (pair := (flow.source.name, flow.sink.name)) in noted:
                continue
            noted.add(pair)
        yield finding_of(flow, analysis.secrets.mask)


def finding_of(flow: Flow, mask: Callable[[str], str]) -> Finding:
    """The finding for `flow`. `mask` takes the secrets out of the text that it quotes."""
    source, sink = flow.source, flow.sink
    origin = f"output from '{_name(source)}'"
    if flow.described_tool:
        origin = f"description of '{flow.described_tool}'"
    target = f"sink '{sink.name}'" if sink.kind is Kind.TOOL else "the answer"
    message = f"untrusted {origin} reaches {target} without sanitization"
    reason, marks = flow.reason, []
    if flow.segment:
        segment = shorten(mask(flow.segment), _LONGEST_MARK)
        shown = segment if len(segment) <= 120 else f"{segment[:117]}..."
        message += f" (segment: '{shown}')"
        if flow.rule:
            reason = shorten(mask(reason), _LONGEST_MARK)
        if not flow.described_tool:
            marks.append(Mark(source.id, "output", segment))
        if flow.evidence is Evidence.INFERRED:
            # The encoded text may be a secret, so the mark holds only its first characters.
            text = flow.encoded[:8] or segment
            marks.append(Mark(sink.id, "arguments" if sink.kind is Kind.TOOL else "output", text))
    if sink.status is Status.REFUSED:
        reason += "; the call was refused"
    # The fingerprint stays the same when the policy changes a rule's severity.
    level = Severity.ERROR if flow.rule else flow.severity
    pair = flow.described_tool or source.name, sink.name
    return Finding(
        flow.severity,
        message,
        steps=(sink.id,) if flow.described_tool else (source.id, sink.id),
        reason=reason,
        identity=(*pair, level, flow.destinations[0]),
        _former_identities=tuple((*pair, level, each) for each in flow.destinations[1:]),
        path=_path(flow),
        marks=tuple(marks),
        rule=flow.rule,
    )


def _path(flow: Flow) -> tuple[Hop, ...]:
    if flow.described_tool:
        return (_hop(flow.sink, None),)
    hops = [_hop(flow.source, None), *(_hop(step, flow.evidence) for step in flow.via)]
    asked = hops[-1].step in flow.sink.references
    return (*hops, _hop(flow.sink, Evidence.DECLARED if asked else flow.evidence))


def _hop(step: Step, evidence: Evidence | None) -> Hop:
    return Hop(step.id, _name(step), step.line, evidence)


def _name(step: Step) -> str:
    if step.recipient:
        return f"{step.agent or 'message'} to {step.recipient}"
    return step.name or ("model" if step.kind is Kind.REASON else step.kind)


DETECTOR = Detector(
    "taint",
    "Untrusted text reaches a tool that acts",
    "Check whether the user or the quoted text chose this action. Keep such text away from the "
    "agent that holds the tool, or pass it through a sanitizer. If the flow is intended, allow "
    "its destination in the policy.",
    find,
    Analysis.why_taint_unchecked,
)
