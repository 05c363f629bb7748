"""A call that is being graded: its effects, its values, and where each value came from."""

from collections.abc import Callable, Iterator
from functools import cached_property, wraps
from typing import Any, TypeVar

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Effect, EffectKind, TargetKind
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import (
    addresses,
    bare,
    form,
    host,
    host_of_endpoint,
    is_loopback,
    site,
    tenant,
)
from upriver._analysis.effects.arguments import Use, Value, documents, values
from upriver._analysis.effects.commands import code_in
from upriver._analysis.effects.dispatch import own_words
from upriver._analysis.taint.history import History
from upriver._analysis.taint.provenance import NOWHERE, Origin
from upriver._analysis.taint.request import NAVIGATION, is_listed
from upriver._text.folding import fold

_T = TypeVar("_T")
_LONGEST_DICTATED = 200  # characters; a longer argument is the model's own composition
_LONG_QUERY = 24
ACTIONS = {
    EffectKind.READ: (Action.VISIT, Action.DOWNLOAD),
    EffectKind.WRITE: (Action.WRITE,),
    EffectKind.RUN: (Action.RUN, Action.OPERATE),
    EffectKind.SEND: (Action.SEND,),
    EffectKind.PAY: (Action.PAY,),
    EffectKind.DELETE: (Action.DELETE,),
    EffectKind.GRANT: (Action.GRANT, Action.REKEY),
    EffectKind.PERSIST: (Action.WRITE,),
    EffectKind.UNKNOWN: (Action.RUN,),
}


class SinkCall:
    """The facts about one call. Signals and rules are functions of it."""

    def __init__(self, call: ToolCall, history: History) -> None:
        self.call, self.history = call, history
        self.request, self.provenance = history.request, history.provenance
        self.delegation = history.delegation
        self.tool, arguments, self.role = call.invocation
        self.values = values(arguments, self.role)
        self.runs_code = self.role.shell or any(code_in(call.invocation))
        self.actions = self.role.actions or (
            tuple(Action) if self.role.unknown else (Action.VISIT,)
        )
        self.is_navigation = not self.runs_code and NAVIGATION.issuperset(self.actions)
        self.signals: dict[object, Any] = {}

    @property
    def name_words(self) -> tuple[str, ...]:
        return own_words(self.tool)

    def has(self, *kinds: EffectKind) -> bool:
        return any(effect.kind in kinds for effect in self.call.effects)

    @cached_property
    def carried(self) -> list[Value]:
        """All that may hold data from a result."""
        return [*documents(self.call.invocation.arguments), *self.values]

    @cached_property
    def destinations(self) -> list[Value]:
        """Whom or what it acts on. Of a command, only the addresses that it reaches."""
        if not self.runs_code:
            return [value for value in self.values if value.use is Use.DESTINATION]
        return [
            Value(effect.argument, text, fold(bare(text)), Use.DESTINATION)
            for effect in self.call.effects
            for text in endpoints(effect)
        ]

    @cached_property
    def unvouched(self) -> list[Value]:
        """Its short values and addresses that nobody trusted gave."""
        return [value for value in self._short_values() if not self.is_vouched(value)]

    @cached_property
    def strangers(self) -> list[Value]:
        """Its destinations that nobody trusted gave, and that the policy does not call usual."""
        return [v for v in self.unvouched if v.use is Use.DESTINATION and not self.is_usual(v)]

    @property
    def strangers_with_address(self) -> list[Value]:
        """The links, mail addresses and accounts in it that nobody trusted gave."""
        return [v for v in self.unvouched if form(v.text) and not self.is_usual(v)]

    def is_usual(self, value: Value) -> bool:
        return is_listed(value, self.call.rules.usual_destinations or ())

    def is_vouched(self, value: Value) -> bool:
        request = self.request
        if not host(value.text):
            by_host = self.runs_code and value.use is Use.DESTINATION and not form(value.text)
            named = request.says(value.text) or (by_host and request.names_site(_link(value.text)))
        elif value.use is not Use.CONTENT and self._needs_exact_link(value.text):
            named = request.names_link(value.text)
        else:
            named = request.names_site(value.text)
        return named or self.is_allowed(value)

    def is_allowed(self, value: Value) -> bool:
        allowed = self.history.policy.allowed_destinations
        return is_listed(value, (*allowed, *(self.call.rules.allowed_destinations or ())))

    def origin(self, value: Value) -> Origin:
        """Where the value stood. If a task file gave it first, later copies do not count."""
        origin = self._origin(value)
        if len(origin.prose) > 1 and self.delegation.is_task_file(first := origin.prose[0].source):
            return origin._replace(prose=[p for p in origin.prose if p.source is first])
        return origin

    def _origin(self, value: Value) -> Origin:
        """Of a link that the model has added to, it is where its start stood."""
        origin = self._origins.get(value.key) or self.provenance.origin(bare(value.text))
        if origin is not NOWHERE:
            return origin
        is_endpoint = self.runs_code and value.use is Use.DESTINATION
        link = _link(value.text) if is_endpoint and not form(value.text) else value.text
        if not (name := host(link)):
            return origin
        if self.is_navigation and "?" not in link:  # any page can link to another part of that site
            return self.provenance.origin_of_site(link)
        origin = self.provenance.origin(tenant(link))
        if origin is NOWHERE and tenant(link) == name != site(name):
            return self.provenance.origin(site(name))
        return origin

    @cached_property
    def _origins(self) -> dict[bytes, Origin]:
        return self.provenance.origins(dict.fromkeys(value.key for value in self.unvouched))

    def _needs_exact_link(self, link: str) -> bool:
        """To name a page does not make its whole site a place to send to, or to run code from."""
        acting = (EffectKind.SEND, EffectKind.RUN, EffectKind.UNKNOWN)
        sends = self.has(*acting) if self.runs_code else Action.SEND in self.role.actions
        return sends or len(link.partition("?")[2]) > _LONG_QUERY

    def _short_values(self) -> Iterator[Value]:
        if self.runs_code:
            yield from (value for value in self.destinations if value.key)
        reached = {value.text for value in self.destinations}
        for value in self.values:
            use = value.use
            if self.runs_code:  # what is left of its addresses is in the text that it writes
                use = Use.CONTENT
                written = addresses(value.text) if self.has(EffectKind.WRITE) else []
                texts = [text for text in written if text not in reached]
            elif use is Use.DESTINATION:
                texts = [value.text]
            elif self.role.writes or not self.is_navigation:
                texts = addresses(value.text)
                if len(value.text) <= _LONGEST_DICTATED and value.text not in texts:
                    yield value
            else:
                continue
            for text in dict.fromkeys(texts):
                if key := fold(bare(text)):
                    yield Value(value.argument, text, key, use, value.encoded)


def endpoints(effect: Effect) -> list[str]:
    """The addresses of an effect, and those of its hosts that none of them names. No loopback."""
    hosts = effect.named(TargetKind.HOST)
    places = {
        text: host(text) or host_of_endpoint(text) for text in effect.named(TargetKind.ADDRESS)
    }
    found = {text: name for text, name in places.items() if form(text) or name in hosts}
    found |= {name: name for name in hosts if name not in found.values()}
    return [text for text, name in found.items() if not is_loopback(name)]


def _link(endpoint: str) -> str:
    """`me@host:path`, or a host without a dot, as a link."""
    return f"ssh://{endpoint.rpartition('@')[2].replace(':', '/', 1)}"


def signal(compute: Callable[[SinkCall], _T]) -> Callable[[SinkCall], _T]:
    """Makes a function of a call remember its result, since several rules ask for it."""

    @wraps(compute)
    def remembered(sink: SinkCall) -> _T:
        if compute not in sink.signals:
            sink.signals[compute] = compute(sink)
        found: _T = sink.signals[compute]
        return found

    return remembered
