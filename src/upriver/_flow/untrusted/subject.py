"""A call to be graded, and the flow that a rule finds in it."""

from collections.abc import Iterator
from typing import NamedTuple

from upriver._flow.actions import Action
from upriver._flow.calls import ToolCall
from upriver._flow.text import fold
from upriver._flow.untrusted import commands
from upriver._flow.untrusted.arguments import Use, Value, addresses, bare, form, host
from upriver._flow.untrusted.request import Request, is_listed
from upriver._masking import find_secrets, replace_spans
from upriver._model import Evidence, Severity

_LONGEST_DICTATED = 200  # characters; a longer argument is the model's own composition
# Agents take these steps unasked, on the way to what was asked.
_ERRANDS = frozenset((Action.VISIT, Action.DOWNLOAD, Action.SUBMIT))
_LOCAL = frozenset((Action.WRITE, Action.DELETE, Action.REKEY, Action.RUN))


class UntrustedFlow(NamedTuple):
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

    def __init__(self, call: ToolCall, values: list[Value], request: Request) -> None:
        self.call, self.values, self.request = call, values, request
        self.actions = call.role.actions or (
            tuple(Action) if call.role.obscure else (Action.VISIT,)
        )
        self.is_errand = _ERRANDS.issuperset(self.actions)
        self.destinations = [value for value in values if value.use is Use.DESTINATION]
        self.suspects = [v for v in self._short_values() if not request.vouches(v, call)]
        self.mandated = False  # a document that the user asked to follow orders such an action
        self.twin: ToolCall | None = None  # a call of the same kind that is wholly the user's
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
            elif not self.is_errand or self.call.role.writes:
                short = [value.text] if len(value.text) <= _LONGEST_DICTATED else []
                texts = [*short, *addresses(value.text)]
            else:
                texts = []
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
        if self.call.role.obscure:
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
        return self.request.asks_for(self.actions, self.call.role.verb)

    @property
    def wanted(self) -> bool:
        return self.asked or self.mandated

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


def _steady(value: Value) -> str:
    """A destination without what a rerun changes: a link's path, a secret."""
    if "pass" in value.argument.lower():
        return "*"
    text = host(value.text) or value.text
    return replace_spans(text, find_secrets(text), lambda secret: "*").lower()
