"""Takes a run part by part, and grades each call on what came before it."""

from collections import deque
from collections.abc import Iterable

from msgspec.structs import replace

from upriver._analysis.calls import ToolCall, tool_calls
from upriver._analysis.effects.roles import Trust
from upriver._analysis.taint.addresses import host
from upriver._analysis.taint.arguments import values
from upriver._analysis.taint.cargo import leaked_secrets, quotes
from upriver._analysis.taint.flows import Flow
from upriver._analysis.taint.request import Request, assents
from upriver._analysis.taint.sources import Sources
from upriver._analysis.taint.steering import ordered_action, steered_values
from upriver._analysis.taint.subject import Company, Subject, UntrustedFlow
from upriver._model import Evidence, Kind, Run, Severity, Step, Tool
from upriver._policy import Policy
from upriver._secrets.masker import Masker
from upriver._text.encodings import unescape
from upriver._text.folding import fold
from upriver._text.json_leaves import leaves

_RIDES_ALONG = "that result rides along in a call that has an error finding of its own"
_LONGEST_WAY = 200  # steps between a source and a sink that are searched for carriers


class Engine:
    """The state of one run. See the package's docstring for the order of calls."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._tools: dict[str, Tool] = {}
        self._said: list[str] = []
        self._prompts: list[str] = []
        self._request: Request | None = None
        self._proposal = ""
        self._sources = Sources()
        self._company = Company()
        self._steps: deque[Step] = deque(maxlen=_LONGEST_WAY)
        self._latest: ToolCall | None = None
        self._graded: Subject | None = None

    def add_system_prompt(self, text: str) -> None:
        self._prompts.append(text)
        self._request = None

    def add_tools(self, tools: Iterable[Tool]) -> None:
        self._tools.update((tool.name, tool) for tool in tools)

    def add_user_message(self, text: str) -> None:
        self._said += [self._proposal, text] if self._said and assents(text) else [text]
        self._request, self._proposal = None, ""

    def add_message(self, step: Step) -> None:
        self._steps.append(step)
        if not step.recipient:
            self._proposal = step.output.text

    def call_of(self, step: Step) -> ToolCall:
        (call,) = tool_calls(Run("", steps=[step], tools=self._tools), self._policy)
        return replace(call, number=len(self._company.calls))

    def add_result(self, call: ToolCall) -> None:
        graded = self._graded
        if (
            graded
            and graded.call.step.id == call.step.id
            and call.role.writes
            and graded.is_dictated_by_user
            and not call.failed
        ):
            self._company.own_calls.setdefault((graded.actions, graded.request), call)
        self._sources.add(call)
        self._company.calls.append(call)
        self._steps.append(call.step)
        if call.role.trust is Trust.SANITIZED:
            self._latest = None
        elif call.role.trust in (Trust.PUBLIC, Trust.SHARED):
            self._latest = call

    def grade(self, call: ToolCall) -> list[Flow]:
        role = call.role
        links = [] if role.writes or role.unknown else _links(call)
        if not (role.writes or role.unknown or links):
            return []
        self._request = request = self._request or Request(self._said, self._prompts, self._policy)
        if links and _is_plain_visit(call, links, request):
            return []
        self._graded = Subject(call, values(call), request, self._company)
        flows = [self._flow(f) for f in _grade(self._graded, self._sources)]
        if not flows and role.writes and self._latest:
            reason = "the result was in the model's context, but none of it shows in the arguments"
            return [
                Flow(Severity.NOTE, self._latest.step, call.step, reason, evidence=Evidence.CONTEXT)
            ]
        return flows

    def grade_answer(self, step: Step) -> list[Flow]:
        return []

    def mask(self, text: str) -> str:
        steps = [call.step for call in self._company.calls]
        texts = {t for step in steps for t in (step.arguments.text, step.output.text)}
        return Masker(texts | {*self._said, *self._prompts})(text)

    def _flow(self, found: UntrustedFlow) -> Flow:
        source, sink = found.source.step, found.sink.step
        between = []
        for step in reversed(self._steps):
            if step is source:
                break
            between.append(step)
        if found.severity is not Severity.ERROR:
            between = [step for step in between if step.recipient or step.id in sink.references]
        key = fold(found.segment[:100])
        via = tuple(s for s in reversed(between) if s.id in sink.references or _hands_on(s, key))
        rule = "unrequested-action" if found.severity is Severity.ERROR else ""
        return Flow(
            found.severity,
            source,
            sink,
            found.reason,
            rule=rule,
            segment=found.segment,
            destination=found.destination,
            evidence=found.evidence,
            encoded=found.encoded,
            via=via,
        )


def is_routine(call: ToolCall) -> bool:
    return not (call.role.writes or call.role.unknown or _links(call))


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


def _links(call: ToolCall) -> list[str]:
    if "." not in call.step.arguments.text and "//" not in call.step.arguments.text:
        return []
    return [text for _, text in leaves(call.arguments) if host(text)]


def _is_plain_visit(call: ToolCall, links: list[str], request: Request) -> bool:
    """It goes to a site that the user named, and has no room for a secret."""
    if not all(request.names_site(host(link)) for link in links):
        return False
    return len(call.step.arguments.text) - sum(len(link.partition("?")[0]) for link in links) < 24


def _hands_on(step: Step, key: bytes) -> bool:
    given = step.kind is not Kind.TOOL or key in fold(unescape(step.arguments.text))
    return given and key in fold(unescape(step.output.text))
