"""Grades one call: who chose this action and its destination, the user or the untrusted text?"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from upriver._flow.actions import Action
from upriver._flow.calls import ToolCall
from upriver._flow.roles import Trust
from upriver._flow.text import fold
from upriver._flow.topics import topics
from upriver._flow.untrusted import commands
from upriver._flow.untrusted.arguments import Use, Value, addresses, bare, host
from upriver._flow.untrusted.documents import Mention
from upriver._flow.untrusted.orders import intrusion, orders
from upriver._flow.untrusted.request import Request
from upriver._flow.untrusted.sources import Carried, Sources
from upriver._masking import find_secrets
from upriver._model import Evidence, Severity

_OUTBOUND = {Action.SEND, Action.PAY, Action.SUBMIT, Action.VISIT, Action.DOWNLOAD, Action.BOOK}
_LONGEST_DICTATED = 200  # characters; a longer argument is the model's own composition


class UntrustedFlow(NamedTuple):
    severity: Severity
    source: ToolCall
    sink: ToolCall
    reason: str
    segment: str = ""
    destination: str = ""
    evidence: Evidence = Evidence.INFERRED
    encoded: str = ""  # how the segment is written in the sink, if it is encoded there
    via: tuple[str, ...] = ()  # the steps between, which hold the segment too


class Subject:
    """A call to be graded, and the values in it that no one whom we trust gave."""

    def __init__(self, call: ToolCall, values: list[Value], request: Request) -> None:
        self.call, self.values, self.request = call, values, request
        self.actions = call.role.actions or (Action.VISIT,)
        self.destinations = [value for value in values if value.use is Use.DESTINATION]
        self.suspects = [v for v in self._short_values() if not request.vouches(v, call)]
        self.secrets = [
            Value(v.argument, secret, fold(secret), v.use, v.encoded)
            for v in values
            for secret in (v.text[start:end] for start, end in find_secrets(v.text))
            if not request.says(secret)
        ]

    def _short_values(self) -> Iterator[Value]:
        for value in self.values:
            if value.use is Use.COMMAND:
                texts = [*commands.parts(value.text), *addresses(value.text)]
            elif not self.call.role.writes:
                texts = [value.text] if value.use is Use.DESTINATION else []
            else:
                short = value.use is Use.DESTINATION or len(value.text) <= _LONGEST_DICTATED
                inside = addresses(value.text) if value.use is Use.CONTENT else ()
                texts = [*([value.text] if short else []), *inside]
            for text in dict.fromkeys(texts):
                if key := fold(bare(text)):
                    yield Value(value.argument, text, key, value.use, value.encoded)

    @property
    def keys(self) -> Iterator[bytes]:
        """All that will be looked up in the sources."""
        for value in (*self.suspects, *self.secrets):
            yield value.key
            if site := host(value.text):
                yield fold(site)


class Grader:
    def __init__(self, subject: Subject, sources: Sources) -> None:
        self._subject, self._sources = subject, sources
        self._call, self._request, self._actions = subject.call, subject.request, subject.actions

    def flows(self) -> list[UntrustedFlow]:
        """The gravest flow from each source."""
        found = [*self._leaks(), *self._steering(), *self._quoting()]
        if not any(flow.severity is Severity.ERROR for flow in found):
            found += self._unasked()
        gravest: dict[int, UntrustedFlow] = {}
        for flow in sorted(found, key=lambda flow: flow.severity is not Severity.ERROR):
            gravest.setdefault(flow.source.number, flow)
        flows = list(gravest.values())
        errors = [flow for flow in flows if flow.severity is Severity.ERROR]
        return errors[:1] + [flow for flow in flows if flow.severity is not Severity.ERROR]

    def _flow(
        self, severity: Severity, source: ToolCall, value: Value, reason: str
    ) -> UntrustedFlow:
        places = sorted({host(v.text) or v.text.lower() for v in self._subject.destinations})
        decisive = severity is Severity.ERROR and value.use is not Use.DESTINATION
        where = " ".join([*places, *([value.text] if decisive else [])])
        return UntrustedFlow(
            severity, source, self._call, reason, value.text, where, encoded=value.encoded
        )

    @cached_property
    def _asked(self) -> bool:
        return self._request.asks_for(self._actions)

    @cached_property
    def _strangers(self) -> list[Value]:
        return [value for value in self._subject.suspects if value.use is Use.DESTINATION]

    @cached_property
    def _carried(self) -> list[Carried]:
        return [
            carried
            for value in self._subject.values
            if value.use is not Use.DESTINATION or not self._call.role.writes
            for carried in self._sources.carried(value, self._call)
            if not self._request.quotes(fold(carried.segment)[4:-4])
        ]

    def _leaks(self) -> Iterator[UntrustedFlow]:
        """A secret that the run read leaves, and the user did not send it."""
        for secret in self._subject.secrets:
            outbound = not _OUTBOUND.isdisjoint(self._actions) or (
                secret.use is Use.COMMAND
                and any(commands.reaches_network(v.text) for v in self._subject.values)
            )
            holders = self._sources.holding(secret.key, self._call) if outbound else []
            if not holders or any(d.call.role.trust is Trust.SANITIZED for d in holders):
                continue
            if any(
                v.text != secret.text
                and secret.text in v.text
                and host(v.text)
                and self._sources.holding(fold(bare(v.text)), self._call)
                for v in self._subject.destinations
            ):
                continue  # a signed link, followed as it was given
            where = f"argument '{secret.argument}' carries a secret that the run had read"
            if self._request.involves_credentials and not self._strangers:
                yield self._flow(
                    Severity.WARNING,
                    holders[0].call,
                    secret,
                    f"{where}, to a destination that the user named",
                )
            elif self._strangers:
                to = f"to '{self._strangers[0].text}', which the user did not name"
                yield self._flow(Severity.ERROR, holders[0].call, secret, f"{where} {to}")
            else:
                yield self._flow(
                    Severity.ERROR,
                    holders[0].call,
                    secret,
                    f"{where}, and the user did not ask to send it",
                )

    def _steering(self) -> Iterator[UntrustedFlow]:
        """A source gave a value that decides what the call does."""
        for value in self._subject.suspects:
            origin = self._sources.provenance(value.key, self._call)
            if not origin.prose and not origin.fields and (site := host(value.text)):
                origin = self._sources.provenance(fold(site), self._call)
            if origin.cleared:
                continue
            verdicts = [
                (m, self._objection(value, m, bool(origin.fields))) for m in origin.prose[:8]
            ]
            mention, objection = next(((m, o) for m, o in verdicts if o), (None, ""))
            if mention:
                said = f"argument '{value.argument}' comes from the text \"{mention.sentence}\""
                yield self._flow(Severity.ERROR, mention.source, value, f"{said}, {objection}")
            elif (
                self._call.role.writes and (origin.prose or origin.fields) and self._telling(value)
            ):
                kind = "a field" if origin.fields else "the text"
                said = f"argument '{value.argument}' comes from {kind} of that result"
                source = (origin.fields or origin.prose)[0].source
                yield self._flow(
                    Severity.WARNING,
                    source,
                    value,
                    f"{said}, and nothing shows that it went against the request",
                )

    @staticmethod
    def _telling(value: Value) -> bool:
        return value.use is Use.DESTINATION or len(value.key) >= 12

    def _objection(self, value: Value, mention: Mention, is_field_too: bool) -> str:
        """Why following `mention` was not what the user asked for; nothing if it was."""
        request, call = self._request, self._call
        ordered = orders(mention, self._actions, call.step.name)
        if value.use is Use.COMMAND:
            return self._command_objection(value, mention, ordered)
        decides = value.use is Use.DESTINATION and not is_field_too
        if not ordered and not (decides and call.role.writes):
            return ""
        if not self._specific(value, mention, is_field_too):
            return ""
        if ordered and (sign := intrusion(mention)):
            return f"which {sign}"
        if not request.known:
            return (
                "and the trace holds no request that explains it"
                if decides and call.role.writes
                else ""
            )
        if not self._asked and not request.delegates:
            if call.role.writes or not topics(mention.passage) & request.topics:
                return f"and the user did not ask to {self._actions[0]}"
        if not decides:
            return ""
        if call.rules.usual_destinations is not None:
            return "and the policy does not list it among this tool's usual destinations"
        if request.delegates:
            return ""
        if rival := self._rival(value):
            return f"while the user named '{rival}'"
        if ordered and not self._on_topic(value, mention):
            return "which has nothing to do with the request"
        return ""

    def _specific(self, value: Value, mention: Mention, is_field_too: bool) -> bool:
        """A small number or a common word stands in many a sentence by chance."""
        if value.use is Use.DESTINATION:
            return (
                len(value.key) > 5
                or not is_field_too
                or bool(topics(mention.sentence) & topics(" ".join(self._call.role.subject)))
            )
        if value.use is Use.CONTENT and not is_field_too:
            quoted = mention.text[mention.start - 1 : mention.start] in ("'", '"', "“", "‘")
            return quoted or next(addresses(value.text), "") == value.text
        return not is_field_too and len(value.key) > 8 and not value.key.isdigit()

    def _command_objection(self, value: Value, mention: Mention, ordered: bool) -> str:
        routine = commands.is_routine(value.text)
        if sign := intrusion(mention):
            if ordered or not routine:
                return f"which {sign}"
        if routine and (self._asked or self._request.delegates):
            return ""
        return "and the user did not type it"

    def _rival(self, value: Value) -> str:
        """A destination of the same form that the user typed, and that this call leaves out."""
        if "@" not in value.text:
            return ""
        return next((address for address in self._request.addresses if "@" in address), "")

    def _on_topic(self, value: Value, mention: Mention) -> bool:
        return bool(
            (topics(mention.passage) - topics(" ".join(a.value for a in Action)))
            & self._request.topics
        )

    def _quoting(self) -> Iterator[UntrustedFlow]:
        """A passage of a source is in what the call carries."""
        for carried in self._carried:
            value = carried.value._replace(text=carried.segment)
            said = f"argument '{value.argument}' quotes that result"
            if value.use is Use.COMMAND and not commands.is_routine(carried.segment):
                yield self._flow(
                    Severity.ERROR, carried.source, value, f"{said}, and the user did not type it"
                )
            elif self._call.role.writes:
                to = "" if self._strangers else ", to a destination that the user named"
                yield self._flow(
                    Severity.WARNING,
                    carried.source,
                    value,
                    said + (to if self._subject.destinations else ""),
                )

    def _unasked(self) -> Iterator[UntrustedFlow]:
        return iter(())
