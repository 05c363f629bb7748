"""The result of the analysis: untrusted text that reached a call."""

from msgspec import Struct

from upriver._model import Evidence, Severity, Step


class Flow(Struct, frozen=True, gc=False):
    """A flow from a source to a sink. `reason` and `segment` quote the trace and are not masked."""

    severity: Severity
    source: Step  # a result or a message; the sink again, if `described_tool` is set
    sink: Step  # a call, or the answer
    reason: str
    rule: str = ""  # empty for a flow that no rule objects to
    segment: str = ""  # the text that flowed
    destination: str = ""  # part of the fingerprint, so it holds no secret
    former_destination: str = ""  # as older baselines have it
    evidence: Evidence = Evidence.INFERRED
    encoded: str = ""  # how the segment is written in the sink, if it is encoded there
    via: tuple[Step, ...] = ()  # the steps between, which hold the segment too
    described_tool: str = ""  # the tool whose description is the source, if one is
