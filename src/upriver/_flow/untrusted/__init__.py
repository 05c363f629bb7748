"""Follows untrusted text from the tools that return it to the tools that act."""

from collections.abc import Iterator, Sequence

from upriver._flow.calls import ToolCall
from upriver._flow.roles import Trust
from upriver._flow.secrets import Secrets
from upriver._flow.text import fold, unescape
from upriver._flow.untrusted.arguments import Use, host, values
from upriver._flow.untrusted.grading import Grader, Subject, UntrustedFlow
from upriver._flow.untrusted.request import Request
from upriver._flow.untrusted.sources import Sources
from upriver._model import Evidence, Kind, Run, Severity
from upriver._policy import Policy

__all__ = ["UntrustedFlow", "trace_untrusted"]

_LONGEST_WAY = 200  # steps between a source and a sink that are searched for carriers


def trace_untrusted(
    run: Run, calls: Sequence[ToolCall], policy: Policy, secrets: Secrets
) -> Iterator[UntrustedFlow]:
    """A call that the model asked for counts whether or not it ran: the text steered it."""
    subjects = list(_subjects(run, calls, policy))
    if not subjects:
        return
    keys = {key for subject in subjects for key in subject.keys}
    sources = Sources(calls[: subjects[-1].call.number], keys, secrets)
    in_window = _latest_sources(calls)
    for subject in subjects:
        sink = subject.call
        flows = Grader(subject, sources).flows()
        yield from (flow._replace(via=_carriers(run, flow)) for flow in flows)
        if not flows and sink.role.writes and (source := in_window[sink.number]):
            reason = "the result was in the model's context, but none of it shows in the arguments"
            yield UntrustedFlow(Severity.NOTE, source, sink, reason, evidence=Evidence.CONTEXT)


def _subjects(run: Run, calls: Sequence[ToolCall], policy: Policy) -> Iterator[Subject]:
    """The calls that act, and the reads that reach out to an address."""
    requests: dict[int, Request] = {}
    ran = {(c.step.name, c.step.arguments) for c in calls if c.ran}
    for call in calls[1:]:
        if not call.ran and (call.step.name, call.step.arguments) in ran:
            continue
        text = call.step.arguments.text
        if call.step.history or not (
            call.role.writes or "/" in text or "www." in text or call.role.trust is Trust.PUBLIC
        ):
            continue
        found = values(call)
        if call.role.writes or any(v.use is Use.DESTINATION and host(v.text) for v in found):
            turn = call.step.turn or len(run.user_messages)
            if turn not in requests:
                requests[turn] = Request(run, turn, policy)
            yield Subject(call, found, requests[turn])


def _latest_sources(calls: Sequence[ToolCall]) -> list[ToolCall | None]:
    """For each call, the last source before it that no sanitizer has followed."""
    found: list[ToolCall | None] = []
    latest = None
    for call in calls:
        found.append(latest)
        if call.role.trust is Trust.SANITIZED:
            latest = None
        elif call.role.trust in (Trust.PUBLIC, Trust.SHARED):
            latest = call
    return found


def _carriers(run: Run, flow: UntrustedFlow) -> tuple[str, ...]:
    """The messages and tools that handed the segment on, then the model call that used it."""
    start = max(flow.source.position + 1, flow.sink.position - _LONGEST_WAY)
    asker = flow.sink.step.references
    key = fold(flow.segment)[:64]
    found = []
    for step in run.steps[start : flow.sink.position]:
        if step.id in asker:
            found.append(step.id)
        elif flow.severity is Severity.ERROR or step.recipient:
            relays = step.kind is not Kind.TOOL or key in fold(unescape(step.arguments.text))
            if relays and key in fold(unescape(step.output.text)):
                found.append(step.id)
    return tuple(found)
