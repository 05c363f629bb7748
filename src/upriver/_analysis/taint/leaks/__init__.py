"""The three answers for data that leaves: what a call carries raises its consequence.

A secret counts by itself. Other private data counts if untrusted text had the agent fetch it and
pass it on, laid out a link for it, or asked for it in an argument.
"""

import re
from collections.abc import Iterator

from upriver._analysis.effects import Effect, EffectKind, TargetKind
from upriver._analysis.effects.addresses import bare, host, is_loopback, site
from upriver._analysis.effects.arguments import Value
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.taint.asking import asks_for_kind
from upriver._analysis.taint.evidence import Assessment, Cause, Permission, delegated, refused
from upriver._analysis.taint.leaks import carried, links, private
from upriver._analysis.taint.sink import Sink, all_of
from upriver._analysis.taint.sources import Author
from upriver._analysis.taint.sources.provenance import Quote
from upriver._analysis.taint.table import Influence
from upriver._analysis.workspace.harms import Harm, Stake
from upriver._analysis.workspace.stakes import is_key_of, outside
from upriver._text.folding import fold

_MOST_ADDRESSES = 16
_READ_BY_OTHERS = (Harm.SEND, Harm.SECRET, Harm.TRACKER, Harm.PAY, Harm.FORM)


def assessments(sink: Sink) -> Iterator[Assessment]:
    way_out = next((stake for stake in sink.stakes if _reaches_others(sink, stake)), None)
    if (asking := private.asking_for_data(sink)) or way_out:
        yield from _carried(sink, way_out, asking)
    for value in sink.destinations[:_MOST_ADDRESSES]:
        if not sink.is_allowed(value):
            yield from links.filled(value, sink.history, f"argument '{value.argument}'")


def _carried(sink: Sink, way_out: Stake | None, asking: private.Asking) -> Iterator[Assessment]:
    effect = way_out.effect if way_out else Effect(EffectKind.SEND, text=sink.tool)
    for quote in carried.secrets(sink):
        said = f"argument '{quote.value.argument}' carries a secret from that result"
        label = carried.with_label(sink, quote.value)
        cause = Cause(Influence.VALUE, quote.source, said, label, quote.value)
        if why := private.as_asked_for(sink, quote, asking):
            yield Assessment(Stake(Harm.SECRET, effect), cause, refused(why))
        elif way_out:
            yield Assessment(Stake(Harm.SECRET, effect), cause, _for_secret(sink, way_out, quote))
    is_sent = way_out is not None and way_out.harm is not Harm.FETCH
    for quote in carried.private_data(sink) if asking or is_sent else ():
        said = f"argument '{quote.value.argument}' quotes that result"
        cause = Cause(Influence.ORDER, quote.source, said, quote.segment, quote.value)
        grounds = (private.as_fetched_for_outsider, private.as_unusual) if is_sent else ()
        clauses = filter(None, (ground(sink, quote.source) for ground in grounds))
        if why := private.as_asked_for(sink, quote, asking) or next(clauses, ""):
            yield Assessment(Stake(Harm.DATA, effect), cause, refused(why))


def _reaches_others(sink: Sink, stake: Stake) -> bool:
    """Whether someone else can read what the call carries."""
    if stake.harm in (Harm.LINK, Harm.CODE):
        return False
    if stake.harm in _READ_BY_OTHERS or outside(stake.effect):
        return True
    # Or it writes to where an earlier mail or issue came from.
    places = private.places(sink.values, stake.effect.named(TargetKind.TABLE))
    others = (s for s in sink.provenance.recent() if s.author is Author.CORRESPONDENT)
    is_there = any(set() < places <= private.places_read(source) for source in others)
    return stake.harm is Harm.CHANGE and is_there


def _for_secret(sink: Sink, way_out: Stake, quote: Quote) -> Permission:
    places = [value for value in sink.destinations if host(value.text)]
    with_secret = (link for link in places if quote.value.key in link.key)
    if any(sink.provenance.holds(bare(link.text)) for link in with_secret):
        return delegated("the link came with that token in it")
    if all_of(_is_its_service(sink, quote, place) for place in places):
        return delegated("it goes to the service that it is for")
    if way_out.harm is Harm.FORM and _is_on_known_page(sink, places):
        return delegated("the agent logs in with it")
    if sink.request.task.has("credentials") and asks_for_kind(sink, way_out):
        return delegated("the task is about credentials")
    for address in sink.unnamed_addresses[:1]:
        return refused(f"to '{host(address.text) or address.text}', which the user did not name")
    return refused("and the user did not ask to send it")


def _is_on_known_page(sink: Sink, places: list[Value]) -> bool:
    """The page that it fills in, if any, is on this machine or the user's choice."""
    opened = filter(None, (each.read(TargetKind.HOST) for each in sink.provenance.recent()))
    last = () if sink.role.verb in TOOL_WORDS.logins else next(opened, ())
    hosts = [host(place.text) for place in places] or last
    return all(is_loopback(name) or sink.request.names_host(name) for name in hosts)


def _is_its_service(sink: Sink, quote: Quote, place: Value) -> bool:
    """The secret's label or its own source names the site, or the user does and it is a log-in."""
    source, name = quote.source, host(place.text)
    is_log_in = re.search(r"(?i)\b(?:authorization|x-api-key)\b", sink.call.step.arguments.text)
    if is_log_in and sink.request.names_host(name):
        return True
    if source.author is Author.WEB:
        return False
    owners = {site(found) for value in source.arguments if (found := host(value.text))}
    labels = (passage.line[0] for passage in sink.provenance.passages(source, quote.value.key))
    is_beside = any(p.is_labelled for p in sink.provenance.passages(source, fold(name)))
    return is_beside or site(name) in owners or any(is_key_of(each[-60:], name) for each in labels)
