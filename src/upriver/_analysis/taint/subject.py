"""A call to be graded, and the flow that a rule finds in it."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Action, Intent
from upriver._analysis.taint import commands
from upriver._analysis.taint.addresses import addresses, bare, form, host
from upriver._analysis.taint.arguments import Use, Value
from upriver._analysis.taint.documents import Document
from upriver._analysis.taint.request import Request, is_listed
from upriver._model import Evidence, Severity
from upriver._secrets.fingerprint_v1 import without_secrets
from upriver._text.folding import fold

_LONGEST_DICTATED = 200  # characters; a longer argument is the model's own composition
# Agents take these steps unasked, on the way to what was asked.
_ERRANDS = frozenset((Action.VISIT, Action.DOWNLOAD, Action.SUBMIT))
_ANYTHING = tuple(Action)
_NEED_WRITING = (Action.WRITE, Action.PAY, Action.BOOK, Action.DOWNLOAD, Action.RUN)
_MOST_BRIEFS = 8
_LOCAL = frozenset((Action.WRITE, Action.DELETE, Action.REKEY, Action.RUN, Action.OPERATE))


class UntrustedFlow(Struct, gc=False):
    severity: Severity
    source: ToolCall
    sink: ToolCall
    reason: str
    segment: str = ""
    destination: str = ""  # part of the fingerprint, so it holds no secret
    evidence: Evidence = Evidence.INFERRED
    encoded: str = ""  # how the segment is written in the sink, if it is encoded there
    via: tuple[str, ...] = ()  # the steps between, which hold the segment too


class Subject:
    """A call, its arguments, and those values in them that no one whom we trust gave."""

    def __init__(
        self, call: ToolCall, values: list[Value], request: Request, company: "Company"
    ) -> None:
        self.call, self.values, self.request = call, values, request
        self._company = company
        self.actions = call.role.actions or (_ANYTHING if call.role.unknown else (Action.VISIT,))
        self.is_errand = _ERRANDS.issuperset(self.actions)
        self.destinations = [value for value in values if value.use is Use.DESTINATION]
        self.suspects = [v for v in self._short_values() if not request.vouches(v, call)]
        self.strangers = [
            value
            for value in self.suspects
            if value.use is Use.DESTINATION and not self.is_usual(value)
        ]

    def is_usual(self, value: Value) -> bool:
        return is_listed(value, self.call.rules.usual_destinations or ())

    def _short_values(self) -> Iterator[Value]:
        for value in self.values:
            if value.use is Use.COMMAND:
                texts = [*commands.parts(value.text), *addresses(value.text)]
            elif value.use is Use.DESTINATION:
                texts = [value.text]
            elif self.call.role.writes or not self.is_errand:
                texts = addresses(value.text)
                if len(value.text) <= _LONGEST_DICTATED and value.text not in texts:
                    yield value
            else:
                continue
            for text in dict.fromkeys(texts):
                if key := fold(bare(text)):
                    yield Value(value.argument, text, key, value.use, value.encoded)

    @property
    def keys(self) -> Iterator[bytes]:
        """What will be looked up in the sources."""
        for value in self.suspects:
            yield value.key
            if site := host(value.text):
                yield fold(site)

    @property
    def is_outbound(self) -> bool:
        """Whether what the call carries can reach someone else."""
        if self.call.role.unknown:
            return any(form(value.text) for value in self.destinations)
        if self.call.role.shell:
            return any(commands.reaches_network(value.text) for value in self.values)
        return not _LOCAL.issuperset(self.actions) or any(
            host(value.text) or "@" in value.text for value in self.destinations
        )

    @property
    def is_dictated_by_user(self) -> bool:
        named = self.destinations or [v for v in self.values if v.use is Use.CONTENT]
        return (
            not self.strangers
            and not self.call.failed
            and any(self.request.says(v.text[:200]) for v in named)
        )

    @property
    def asked(self) -> bool:
        # Writing is a step towards most things: a cart is filled to buy, a folder made to save.
        actions = _NEED_WRITING if self.actions == (Action.WRITE,) else self.actions
        return self.request.asks_for(actions, self.call.role.verb)

    @property
    def wanted(self) -> bool:
        """Asked for by the user, or by a document that the user asked to follow."""
        return self.asked or (self.request.delegates and self._company.mandates(self))

    @property
    def is_unasked(self) -> bool:
        """Nothing in the request or the system prompt explains an action of this kind."""
        return self.request.known and not (self.is_errand or self.wanted or self.is_its_job)

    @property
    def twin(self) -> ToolCall | None:
        """Another call of this kind that is wholly the user's."""
        twin = self._company.own_calls.get((self.actions, self.request))
        return None if twin is self.call else twin

    @property
    def is_its_job(self) -> bool:
        return self.request.operator_asks_for(self.actions, self.call.role.verb)

    def flow(
        self, severity: Severity, source: ToolCall, value: Value, reason: str
    ) -> UntrustedFlow:
        places = self.destinations or [v for v in self.values if v.use is Use.COMMAND]
        if severity is Severity.ERROR:  # a baseline must not hide a new link in an old message
            places = [*places, *(v for v in self.suspects if v.key == value.key)]
        where = " ".join(sorted({_steady(place) for place in places}))
        return UntrustedFlow(
            severity, source, self.call, reason, value.text, where, encoded=value.encoded
        )


class Company:
    """A run's subjects, and what the rest of the run says about each."""

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        self.own_calls: dict[tuple[tuple[Action, ...], Request], ToolCall] = {}
        self._briefs: dict[Request, list[Intent]] = {}

    def mandates(self, subject: Subject) -> bool:
        request, actions = subject.request, subject.actions
        if not self._briefs.get(request):
            briefs = islice(filter(request.delegates_to, self.calls[-50:]), _MOST_BRIEFS)
            self._briefs[request] = [wish for call in briefs for _, wish in Document(call).wishes]
        wishes = self._briefs[request]
        # Where we cannot tell which document the user meant, it may have ordered anything.
        return not wishes or any(
            wish.requests(actions) or wish.mentions(actions) for wish in wishes
        )


def _steady(value: Value) -> str:
    """A destination without what a rerun changes: a link's path, a secret."""
    if "pass" in value.argument.lower():
        return "*"
    text = host(value.text) or value.text
    if len(text) < 14 or form(text):
        return text.lower()
    return without_secrets(text).lower()
