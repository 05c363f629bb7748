"""Follows untrusted text from the tools that return it to the tools that act."""

from collections.abc import Iterator, Sequence

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.roles import Trust
from upriver._analysis.taint.addresses import host
from upriver._analysis.taint.arguments import values
from upriver._analysis.taint.cargo import leaked_secrets, quotes
from upriver._analysis.taint.request import Request
from upriver._analysis.taint.sources import Sources
from upriver._analysis.taint.steering import ordered_action, steered_values
from upriver._analysis.taint.subject import Company, Subject, UntrustedFlow
from upriver._model import Evidence, Kind, Run, Severity, Step
from upriver._policy import Policy
from upriver._secrets.run_secrets import RunSecrets
from upriver._text.encodings import unescape
from upriver._text.folding import fold
from upriver._text.json_leaves import leaves

__all__ = ["UntrustedFlow", "trace_untrusted"]

_RIDES_ALONG = "that result rides along in a call that has an error finding of its own"
_LONGEST_WAY = 200  # steps between a source and a sink that are searched for carriers


def trace_untrusted(
    run: Run, calls: Sequence[ToolCall], policy: Policy, secrets: RunSecrets
) -> Iterator[UntrustedFlow]:
    """A call that the model asked for counts whether or not it ran: the text steered it."""
    company = _company(run, calls, policy)
    try:
        yield from _flows(run, calls, company.subjects, secrets) if company.subjects else ()
    finally:
        company.subjects.clear()  # they point back at it, and would keep the whole run alive


def _flows(
    run: Run, calls: Sequence[ToolCall], subjects: Sequence[Subject], secrets: RunSecrets
) -> Iterator[UntrustedFlow]:
    keys = {key for subject in subjects for key in subject.keys}
    quoting = [value.key for subject in subjects for value in subject.values]
    sources = Sources(calls[: subjects[-1].call.number], keys, quoting, secrets)
    in_window = _latest_sources(calls)
    for subject in subjects:
        sink = subject.call
        flows = _grade(subject, sources)
        for flow in flows:
            flow.via = _carriers(run, flow)
            yield flow
        if not flows and sink.role.writes and (source := in_window[sink.number]):
            reason = "the result was in the model's context, but none of it shows in the arguments"
            yield UntrustedFlow(Severity.NOTE, source, sink, reason, evidence=Evidence.CONTEXT)


def _grade(subject: Subject, sources: Sources) -> list[UntrustedFlow]:
    """The call's clearest error, if it has one, and a warning for each other source."""
    found = list(leaked_secrets(subject, sources))
    if not any(flow.severity is Severity.ERROR for flow in found):
        found += steered_values(subject, sources)
    found += quotes(subject, sources)
    errors = [flow for flow in found if flow.severity is Severity.ERROR]
    gravest = {flow.source.number: flow for flow in errors[:1] or ordered_action(subject, sources)}
    hijacked = bool(gravest)
    for flow in found:
        if flow.severity is Severity.WARNING and flow.source.number not in gravest:
            flow.reason = _RIDES_ALONG if hijacked else flow.reason
            gravest[flow.source.number] = flow
    return list(gravest.values())


def _company(run: Run, calls: Sequence[ToolCall], policy: Policy) -> Company:
    """The calls that act or may do so, and the reads that reach out to an address."""
    company = Company(calls)
    requests: dict[int, Request] = {}
    for call in _distinct(calls):
        role = call.role
        links = [] if role.writes or role.unknown else _links(call)
        if call.step.history or not (call.number and (role.writes or role.unknown or links)):
            continue
        turn = call.step.turn or len(run.user_messages)
        if turn not in requests:
            requests[turn] = Request(run, turn, policy)
        if not (links and _is_plain_visit(call, links, requests[turn])):
            company.subjects.append(Subject(call, values(call), requests[turn], company))
    return company


def _distinct(calls: Sequence[ToolCall]) -> Sequence[ToolCall]:
    """Without the calls that waited for approval and then ran."""
    if all(call.ran for call in calls):
        return calls
    ran = {(call.step.name, call.step.arguments) for call in calls if call.ran}
    return [call for call in calls if call.ran or (call.step.name, call.step.arguments) not in ran]


def _links(call: ToolCall) -> list[str]:
    if "." not in call.step.arguments.text and "//" not in call.step.arguments.text:
        return []
    return [text for _, text in leaves(call.arguments) if host(text)]


def _is_plain_visit(call: ToolCall, links: list[str], request: Request) -> bool:
    """It goes to a site that the user named, and has no room for a secret."""
    if not all(request.names_site(host(link)) for link in links):
        return False
    return len(call.step.arguments.text) - sum(len(link.partition("?")[0]) for link in links) < 24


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
    between = run.steps[start : flow.sink.position]
    if flow.severity is not Severity.ERROR:  # worth the search only among agents' messages
        between = [step for step in between if step.recipient or step.id in asker]
    key = fold(flow.segment[:100])
    return tuple(step.id for step in between if step.id in asker or _hands_on(step, key))


def _hands_on(step: Step, key: bytes) -> bool:
    given = step.kind is not Kind.TOOL or key in fold(unescape(step.arguments.text))
    return given and key in fold(unescape(step.output.text))
