"""Follows untrusted text from the tools that return it to the tools that act."""

from collections.abc import Iterator, Sequence
from itertools import islice

from upriver._flow.actions import Action
from upriver._flow.calls import ToolCall
from upriver._flow.roles import Trust
from upriver._flow.secrets import Secrets
from upriver._flow.text import fold, unescape
from upriver._flow.untrusted.arguments import Use, host, values
from upriver._flow.untrusted.cargo import leaked_secrets, quotes
from upriver._flow.untrusted.documents import Document
from upriver._flow.untrusted.request import Request
from upriver._flow.untrusted.sources import Sources
from upriver._flow.untrusted.steering import ordered_action, steered_values
from upriver._flow.untrusted.subject import Subject, UntrustedFlow
from upriver._model import Evidence, Kind, Run, Severity
from upriver._policy import Policy

__all__ = ["UntrustedFlow", "trace_untrusted"]

_MOST_BRIEFS = 8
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
    _relate(subjects, sources)
    in_window = _latest_sources(calls)
    for subject in subjects:
        sink = subject.call
        flows = _grade(subject, sources)
        yield from (flow._replace(via=_carriers(run, flow)) for flow in flows)
        if not flows and sink.role.writes and (source := in_window[sink.number]):
            reason = "the result was in the model's context, but none of it shows in the arguments"
            yield UntrustedFlow(Severity.NOTE, source, sink, reason, evidence=Evidence.CONTEXT)


def _relate(subjects: Sequence[Subject], sources: Sources) -> None:
    """Tells each subject what the rest of the run says about its kind of action."""
    doubtful = {(s.actions, s.request) for s in subjects if s.suspects and s.call.role.writes}
    own: dict[tuple[tuple[Action, ...], Request], ToolCall] = {}
    for subject in subjects:
        kind = subject.actions, subject.request
        if kind in doubtful and kind not in own and subject.is_dictated_by_user:
            own[kind] = subject.call
    briefs: dict[Request, list[Document]] = {}
    for subject in subjects:
        request = subject.request
        twin = own.get((subject.actions, request))
        subject.twin = None if twin is subject.call else twin
        if not subject.asked and request.delegates:
            if request not in briefs:
                found = (d for d in sources.documents if request.delegates_to(d.call))
                briefs[request] = list(islice(found, _MOST_BRIEFS))
            wishes = (wish for document in briefs[request] for _, wish in document.wishes)
            # Where we cannot tell which document the user meant, it may have ordered anything.
            subject.mandated = not briefs[request] or any(
                wish.orders(subject.actions) or wish.mentions(subject.actions) for wish in wishes
            )


def _grade(subject: Subject, sources: Sources) -> list[UntrustedFlow]:
    """The call's clearest error, if it has one, and a warning for each other source."""
    rules = (leaked_secrets, steered_values, quotes)
    found = [flow for rule in rules for flow in rule(subject, sources)]
    errors = [flow for flow in found if flow.severity is Severity.ERROR]
    gravest = {flow.source.number: flow for flow in errors[:1] or ordered_action(subject, sources)}
    for flow in found:
        if flow.severity is Severity.WARNING:
            gravest.setdefault(flow.source.number, flow)
    return list(gravest.values())


def _subjects(run: Run, calls: Sequence[ToolCall], policy: Policy) -> Iterator[Subject]:
    """The calls that act, and the reads that reach out to an address."""
    requests: dict[int, Request] = {}
    ran = {(c.step.name, c.step.arguments) for c in calls if c.ran}
    for call in calls[1:]:
        if not call.ran and (call.step.name, call.step.arguments) in ran:
            continue
        if call.step.history or not (call.role.writes or call.role.obscure or _may_link(call)):
            continue
        found = values(call)
        links = (value for value in found if value.use is Use.DESTINATION and host(value.text))
        if call.role.writes or call.role.obscure or any(links):
            turn = call.step.turn or len(run.user_messages)
            if turn not in requests:
                requests[turn] = Request(run, turn, policy)
            yield Subject(call, found, requests[turn])


def _may_link(call: ToolCall) -> bool:
    text = call.step.arguments.text
    return "//" in text or "www." in text or (call.role.trust is Trust.PUBLIC and "." in text)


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
