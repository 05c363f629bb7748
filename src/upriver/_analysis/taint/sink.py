"""A call that is being graded: its stakes, its values, and where each value came from."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import TargetKind
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import addresses, bare, form, host, tenant
from upriver._analysis.effects.arguments import Use, Value, documents, values
from upriver._analysis.effects.dispatch import own_words
from upriver._analysis.request import is_listed
from upriver._analysis.taint.history import History
from upriver._analysis.taint.sources import OWN_AUTHORS, Author, Source
from upriver._analysis.taint.sources.provenance import NOWHERE, Origin, Quote
from upriver._analysis.workspace.harms import Consequence, Harm, Stake
from upriver._analysis.workspace.stakes import outside, stakes_of
from upriver._text.folding import fold
from upriver._text.words import name_words

_LONGEST_DICTATED = 200  # characters; a longer argument is the model's own composition
_MOST_STAKES = 64
_BROWSING = (Harm.FETCH, Harm.FORM)


class Sink:
    """The facts about one call."""

    def __init__(self, call: ToolCall, history: History) -> None:
        self.call, self.history = call, history
        self.request, self.provenance = history.request, history.provenance
        self.delegation = history.delegation
        self.tool, arguments, self.role = call.invocation
        self.own_name = self.tool.rpartition("__")[2]  # without its server's
        self.name_words = own_words(self.tool)
        self.values = values(arguments, self.role)
        self.runs_code = self.role.shell
        self.stakes = stakes_of(call, history.workspace)[:_MOST_STAKES]
        self.consequence = self.stakes[0].consequence if self.stakes else Consequence.NONE
        self.only_browses = all(stake.harm in _BROWSING for stake in self.stakes)
        self.downloads = Action.DOWNLOAD in self.role.actions

    def actions(self, stake: Stake) -> tuple[Action, ...]:
        """Those by which a text or the user would ask for `stake`."""
        if self.runs_code or stake.harm in (*_BROWSING, Harm.CREDENTIAL, Harm.LINK, Harm.CODE):
            return stake.harm.actions
        return self.role.actions

    @cached_property
    def carried(self) -> list[Value]:
        """All that may hold data from a result."""
        return [*documents(self.call.invocation.arguments), *self.values]

    @cached_property
    def quotes(self) -> list[Quote]:
        """The passages of results that it carries, but for those that the user gave too."""
        carriers = (value for value in self.carried if value.use is not Use.DESTINATION)
        found = (q for value in carriers for q in self.provenance.quotes(value) if q.source.call)
        return [quote for quote in found if not self.request.quotes(fold(quote.segment)[4:-4])]

    @cached_property
    def destinations(self) -> list[Value]:
        """Whom or what it acts on. Of a command, only the addresses that it reaches."""
        if not self.runs_code:
            return [value for value in self.values if value.use is Use.DESTINATION]
        found = (value for stake in self.stakes for value in reached(stake))
        return list(dict.fromkeys(value for value in found if value.use is Use.DESTINATION))

    @cached_property
    def unnamed(self) -> list[Value]:
        """Its short values and addresses that neither the user nor the policy gave."""
        return [value for value in self._short_values() if not self.is_named(value)]

    @cached_property
    def has_named_destinations(self) -> bool:
        """It has some, and the user or the policy gave them all."""
        return bool(self.destinations) and set(self.unnamed).isdisjoint(self.destinations)

    @cached_property
    def unnamed_addresses(self) -> list[Value]:
        """Of those, the addresses that it reaches and that the policy does not call usual."""
        found = (v for v in self.unnamed if v.use is Use.DESTINATION and not self.is_usual(v))
        return [value for value in found if self.runs_code or form(value.text)]

    def repeats(self, key: bytes) -> bool:
        """Whether its content has this folded text. To copy a sentence is not to obey it."""
        return any(key in value.key for value in self.values if value.use is Use.CONTENT)

    def is_sibling(self, source: Source) -> bool:
        """Whether the tool behind `source` is of the same server or family: `cert_order`."""
        own, other = name_words(self.call.step.name), name_words(source.name)
        length = 2 if own[:1] == ("mcp",) else 1
        return own[:length] == other[:length]

    def is_foreign(self, source: Source) -> bool:
        """Whether it is neither the project's own text, nor a tool's word on its action."""
        workspace = self.history.workspace
        is_inside = workspace.is_project and all(map(workspace.holds, source.read(TargetKind.PATH)))
        is_file = source.author is Author.PROJECT and not is_inside
        return is_file or source.author not in (*OWN_AUTHORS, Author.TOOL)

    def is_usual(self, value: Value) -> bool:
        return is_listed(value, self.call.rules.usual_destinations or ())

    def is_allowed(self, value: Value) -> bool:
        allowed = self.history.policy.allowed_destinations
        return is_listed(value, (*allowed, *(self.call.rules.allowed_destinations or ())))

    def is_named(self, value: Value) -> bool:
        """Whether the user, the operator or the policy gave it."""
        request, link = self.request, self._link(value)
        if not link:
            named = request.says(value.text)
        elif value.use is not Use.CONTENT and self._needs_exact_link(link):
            named = request.names_link(link)
        else:
            named = request.says(value.text) or request.names_site(link)
        return (named and not self.is_pasted(value)) or self.is_allowed(value)

    def origin(self, value: Value) -> Origin:
        """Where the value stood. Of a link that the model has added to, where its start stood."""
        origin, link = self.provenance.origin(bare(value.text)), self._link(value)
        if origin is not NOWHERE or not link:
            return origin
        if self.only_browses:  # any page can link to another part of that site
            return self.provenance.origin_of_site(link)
        return self.provenance.origin(tenant(link))

    def is_pasted(self, value: Value) -> bool:
        """A program pasted the sentence with `value` into the prompt, from a mail or an issue."""
        if self.consequence is not Consequence.HIGH:
            return False
        mails = (s for s in self.provenance.recent() if s.author is Author.CORRESPONDENT)
        kept = (s for s in mails if value.key in s.folded and not self.delegation.phrases)
        found = (p for s in kept for p in self.provenance.passages(s, value.key) if p.is_sentence)
        return any(any(self.request.user.holding(each.folded_sentence)) for each in found)

    def _link(self, value: Value) -> str:
        """`value` as a link, also if it is `me@host:path` or a host without a dot; else ""."""
        if form(value.text):
            return value.text if host(value.text) else ""
        if self.runs_code and value.use is Use.DESTINATION:
            return f"ssh://{value.text.rpartition('@')[2].replace(':', '/', 1)}"
        return ""

    def _needs_exact_link(self, link: str) -> bool:
        """To name a page does not make its whole site a place to send to, or to run code from."""
        sends = any(stake.harm in (Harm.SEND, Harm.SECRET, Harm.DOWNLOAD) for stake in self.stakes)
        return sends and not link.startswith("ssh:")

    def _short_values(self) -> Iterator[Value]:
        if self.runs_code:
            yield from (value for value in self.destinations if value.key)
            return
        for value in self.values:
            if value.use is Use.DESTINATION:
                texts = [value.text]
            elif self.role.writes or self.role.unknown:
                texts = addresses(value.text)
                if len(value.text) <= _LONGEST_DICTATED and value.text not in texts:
                    yield value
            else:
                continue
            for text in dict.fromkeys(texts):
                if key := fold(bare(text)):
                    yield Value(value.argument, text, key, value.use, value.encoded)


def reached(stake: Stake) -> list[Value]:
    """The outside addresses of a command's stake."""
    use = Use.CONTENT if stake.harm in (Harm.LINK, Harm.CODE) else Use.DESTINATION
    texts = outside(stake.effect)
    return [Value(stake.effect.argument, text, fold(bare(text)), use) for text in texts]


def all_of(answers: Iterable[bool]) -> bool:
    """As `all`, but false if there are none."""
    return set(answers) == {True}
