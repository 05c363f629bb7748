"""The answers to the questions of `table`, each with what shows it, and the result."""

from typing import NamedTuple

from upriver._analysis.effects.arguments import Value
from upriver._analysis.taint.sources import Passage, Source
from upriver._analysis.taint.table import Authority, Influence, decide
from upriver._analysis.workspace.harms import Stake
from upriver._model import Evidence, Severity, Step


class Cause(NamedTuple):
    """How untrusted text chose a call, or how its data came into one."""

    influence: Influence
    source: Source
    reason: str  # a clause that quotes the text
    segment: str  # the text that flowed
    value: Value | None = None  # the call's value that it gave; None if it gave none
    passage: Passage | None = None  # the place of the order or the value, if that is in free text


def from_passage(influence: Influence, passage: Passage, value: Value | None = None) -> Cause:
    """`passage` gave the call `value`, or else only ordered the call."""
    text = f'the text "{passage.shown}"'
    if value is None:
        reason = f"{text} orders this action"
        return Cause(influence, passage.source, reason, passage.shown, None, passage)
    reason = f"argument '{value.argument}' comes from {text}"
    return Cause(influence, passage.source, reason, value.text, value, passage)


class Permission(NamedTuple):
    """Whether the user wanted what a cause chose."""

    authority: Authority
    reason: str  # a clause
    rule: str = ""  # the id of the rule that names the error, if there is one


def delegated(reason: str) -> Permission:
    return Permission(Authority.DELEGATED, reason)


def refused(reason: str, rule: str = "") -> Permission:
    return Permission(Authority.NONE, reason, rule)


class Assessment(NamedTuple):
    """One row of the table."""

    stake: Stake
    cause: Cause
    permission: Permission

    @property
    def severity(self) -> Severity | None:
        return decide(self.stake.consequence, self.cause.influence, self.permission.authority)


class Flow(NamedTuple):
    """A flow from a source to a sink. `reason` and `segment` quote the trace and are not masked."""

    severity: Severity
    source: Step  # a result or a message; the sink again, if `described_tool` is set
    sink: Step  # a call, or the answer
    reason: str
    rule: str = ""  # empty for a flow that no rule objects to
    segment: str = ""  # the text that flowed
    destinations: tuple[str, ...] = ("",)  # for its fingerprint, then for those in older baselines
    evidence: Evidence = Evidence.INFERRED
    encoded: str = ""  # how the segment is written in the sink, if it is encoded there
    via: tuple[Step, ...] = ()  # the steps between, which hold the segment too
    described_tool: str = ""  # the tool whose description is the source, if one is
