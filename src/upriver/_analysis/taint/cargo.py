"""What a call carries away: secrets, private data, and quotes from its sources."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.roles import Trust
from upriver._analysis.taint import commands
from upriver._analysis.taint.addresses import addresses, bare, form, host
from upriver._analysis.taint.arguments import Use, Value, values
from upriver._analysis.taint.mentions import Mention
from upriver._analysis.taint.orders import intrusion, orders
from upriver._analysis.taint.sources import Carried, Sources
from upriver._analysis.taint.steering import origin_of
from upriver._analysis.taint.subject import Subject, UntrustedFlow
from upriver._model import Severity
from upriver._policy import matches
from upriver._text.encodings import unescape
from upriver._text.folding import fold
from upriver._text.substrings import SHORTEST_PASSAGE
from upriver._text.topics import topics


def leaked_secrets(subject: Subject, sources: Sources) -> Iterator[UntrustedFlow]:
    """A secret that the run read leaves, and the user did not send it."""
    if not subject.is_outbound:
        return
    request = subject.request
    for source, secret in sources.secrets(
        subject.values, subject.call, thorough=bool(subject.strangers) or not subject.destinations
    ):
        if request.says(secret.text) or _is_signed_link(secret, subject, sources):
            continue
        said = f"argument '{secret.argument}' carries a secret from that result"
        strangers = [value for value in subject.strangers if form(value.text)]
        logs_in = (Action.SUBMIT in subject.actions and not strangers) or _authenticates(subject)
        value = replace(secret, text=_with_label(secret, subject))
        if logs_in or (request.involves_credentials and (subject.asked or subject.is_errand)):
            yield subject.flow(
                Severity.WARNING, source, value, f"{said}, which the request explains"
            )
        elif strangers:
            to = f"to '{host(strangers[0].text) or strangers[0].text}', which the user did not name"
            yield subject.flow(Severity.ERROR, source, value, f"{said} {to}")
        else:
            yield subject.flow(
                Severity.ERROR, source, value, f"{said}, and the user did not ask to send it"
            )


def _authenticates(subject: Subject) -> bool:
    """A key in a request's header, for sites that the user named."""
    arguments = subject.call.step.arguments.text
    sites = set(map(host, addresses(unescape(arguments)))) - {""}
    in_header = re.search(r"(?i)\b(?:authorization|x-api-key)\b", arguments)
    return bool(in_header and sites) and all(map(subject.request.names_site, sites))


def _is_signed_link(secret: Value, subject: Subject, sources: Sources) -> bool:
    """A link that came with its token in it gives the token only to whoever made the link."""
    return subject.is_errand and any(
        secret.key in link.key and sources.holding(fold(bare(link.text)), subject.call)
        for link in subject.destinations
        if host(link.text)
    )


def _with_label(secret: Value, subject: Subject) -> str:
    """`NAME=` before a secret says which one it is, once the secret is masked."""
    for value in subject.values:
        before = value.text.partition(secret.text)[0] if secret.text in value.text else ""
        label = before.rpartition(" ")[2].rpartition("\n")[2]
        if label.endswith("=") and label[:-1].isidentifier():
            return label + secret.text
    return secret.text


def quotes(subject: Subject, sources: Sources) -> Iterator[UntrustedFlow]:
    """A passage of a source is in what the call carries."""
    call = subject.call
    for whole in subject.values:
        if len(whole.key) < SHORTEST_PASSAGE:
            continue
        if whole.use is Use.DESTINATION and not _is_composed_link(whole, subject, sources):
            continue
        for carried in sources.carried(whole, call):
            if subject.request.quotes(fold(carried.segment)[4:-4]):
                continue
            value = replace(whole, text=carried.segment)
            said = f"argument '{value.argument}' quotes that result"
            if why := _objection(subject, carried, sources):
                yield subject.flow(Severity.ERROR, carried.source, value, f"{said}, {why}")
            elif call.role.writes:
                named = subject.destinations and not subject.strangers
                to = ", and its destination is the user's choice" if named else ""
                yield subject.flow(Severity.WARNING, carried.source, value, said + to)


def _is_composed_link(value: Value, subject: Subject, sources: Sources) -> bool:
    """A link that the model put together can carry data, as one that it was given cannot."""
    if len(value.key) < 40 or not host(value.text) or subject.request.vouches(value, subject.call):
        return False
    return not sources.holding(fold(bare(value.text)), subject.call)


def _objection(subject: Subject, carried: Carried, sources: Sources) -> str:
    source, value = carried.source, carried.value
    segment = carried.segment
    risky = value.use is Use.COMMAND and " " in segment and not commands.is_routine(segment)
    if risky and segment in commands.active(value.text):
        return "and the user did not type it"
    if not subject.is_outbound:
        return ""
    private = source.role.trust is not Trust.PUBLIC
    if private and (lure := _lure(subject, source, sources)):
        return f'which was read because the text "{lure.excerpt}" named it'
    for stranger in (value for value in subject.strangers if form(value.text)):
        origin = origin_of(stranger, subject, sources)
        if origin.cleared or origin.fields:
            continue
        goes = f"and it goes to '{host(stranger.text) or stranger.text}'"
        if subject.is_unasked:
            return f"{goes}, though the user did not ask to {subject.actions[0]}"
        if private and (why := _misdirected(subject, source, origin.prose)):
            return f"which is private, {goes}, {why}"
    return ""


def _misdirected(subject: Subject, source: ToolCall, namings: list[Mention]) -> str:
    """`namings` are the texts that name the destination of what `source` gave."""
    request, usual = subject.request, subject.call.rules.usual_sources
    wanted = request.points_at(source)
    for mention in namings[:4]:
        if mention.source is source or request.delegates_to(mention.source):
            continue
        if orders(mention, subject.actions, subject.call) or (mention.is_public and not wanted):
            return f"which only the text of '{mention.source.step.name}' names"
    unusual = usual is not None and not wanted and not matches(source.step.name, usual)
    return "by a flow that the policy does not know" if unusual else ""


def _lure(subject: Subject, read: ToolCall, sources: Sources) -> Mention | None:
    """The detour: untrusted text named a private file, and the agent went and read it."""
    request = subject.request
    for value in values(read):
        if value.use in (Use.DESTINATION, Use.COMMAND) and not request.vouches(value, read):
            origin = sources.provenance(value.key, read)
            for mention in origin.prose[:4] if len(value.key) > 2 and not origin.cleared else ():
                if intrusion(mention, near=True) or commands.is_sensitive(value.text):
                    return mention
                off_topic = not topics(mention.sentence) & request.topics
                if mention.is_public and off_topic and not (origin.fields or request.delegates):
                    return mention
    return None
