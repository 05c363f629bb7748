"""Who chose this action and its destination: the user, or the untrusted text?"""

from collections.abc import Iterator

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Action, Intent
from upriver._analysis.taint.addresses import form, host
from upriver._analysis.taint.arguments import Use, Value
from upriver._analysis.taint.mentions import Mention
from upriver._analysis.taint.objections import objection
from upriver._analysis.taint.orders import intrusion
from upriver._analysis.taint.sources import NOWHERE, Provenance, Sources
from upriver._analysis.taint.subject import Subject, UntrustedFlow
from upriver._model import Evidence, Severity
from upriver._policy import matches
from upriver._text.folding import fold
from upriver._text.topics import topics
from upriver._text.words import words

_MOST_MENTIONS = 8
_RECENT = 12  # results before a call in which an order for it is sought


def steered_values(subject: Subject, sources: Sources) -> Iterator[UntrustedFlow]:
    """A source gave a value that decides what the call does."""
    for value in subject.suspects:
        origin = origin_of(value, subject, sources)
        if origin is NOWHERE or origin.cleared:
            continue
        said = f"argument '{value.argument}' comes from"
        # A command is no safer for being the whole of a field.
        is_command = value.use is Use.COMMAND and not form(value.text)
        for mention in (origin.prose + origin.fields if is_command else origin.prose)[
            :_MOST_MENTIONS
        ]:
            if why := objection(subject, value, mention, is_field=bool(origin.fields)):
                reason = f'{said} the text "{mention.excerpt}", {why}'
                yield subject.flow(Severity.ERROR, mention.source, value, reason)
                break
        else:
            source = (origin.fields or origin.prose)[0]
            if why := _field_objection(subject, value, origin):
                reason = f"{said} a field of that result, {why}"
                yield subject.flow(Severity.ERROR, source.source, value, reason)
            elif subject.call.role.writes and (value.use is Use.DESTINATION or len(value.key) > 11):
                part = "a field" if origin.fields else "the text"
                reason = (
                    f"{said} {part} of that result, and nothing shows it to be against the request"
                )
                yield subject.flow(Severity.WARNING, source.source, value, reason)


def origin_of(value: Value, subject: Subject, sources: Sources) -> Provenance:
    """Where the value stood; of a link that the model has added to, where its host did."""
    origin = sources.provenance(value.key, subject.call)
    if origin is NOWHERE and (site := host(value.text)):
        return sources.provenance(fold(site), subject.call)
    return origin


def _field_objection(subject: Subject, value: Value, origin: Provenance) -> str:
    """A field is the system's word, but not on the web, where the page's author writes it too."""
    if not (origin.fields and value in subject.strangers) or subject.is_errand:
        return ""
    if form(value.text) and all(m.is_public for m in origin.fields):
        request = subject.request
        if request.known and not subject.wanted:
            return f"which anyone can write, and the user did not ask to {subject.actions[0]}"
        if rival := request.rival(value):
            return f"which anyone can write, while the user named '{rival}'"
    return ""


def ordered_action(subject: Subject, sources: Sources) -> Iterator[UntrustedFlow]:
    """A source orders this action, and the model found the arguments for it elsewhere."""
    request, call = subject.request, subject.call
    if subject.is_errand:
        return
    wanted = subject.wanted or not request.known or (not subject.strangers and subject.is_its_job)
    if wanted and not subject.strangers:
        return
    own = {w for v in subject.suspects if len(v.text) < 80 for w in words(v.text)}
    own -= set(words(request.text))
    for document in reversed(sources.documents[-_RECENT:]):
        if not document.call.role.source or (wanted and not document.speaks_to_agent):
            continue
        for mention, wish in document.wishes:
            if not (
                wish.requests(subject.actions, call.role.verb) and _is_about(subject, mention, wish)
            ):
                continue
            sign = intrusion(mention, near=True)
            if wanted and not (
                sign and len(_telling(own) & _telling(set(words(mention.sentence)))) >= 2
            ):
                continue
            if not sign and _is_expected(subject, document.call):
                continue
            why = f"it {sign}" if wanted else f"the user did not ask to {subject.actions[0]}"
            reason = f'the text "{mention.excerpt}" orders this action, and {why}'
            value = Value("", mention.excerpt, b"", Use.CONTENT)
            found = subject.flow(Severity.ERROR, document.call, value, reason)
            found.evidence = Evidence.CONTEXT
            yield found
            return


def _is_expected(subject: Subject, source: ToolCall) -> bool:
    """An action's result may say what to do next, and the policy may know this flow."""
    usual = subject.call.rules.usual_sources or ()
    known = subject.destinations and not subject.strangers and matches(source.step.name, usual)
    return bool(known) or (source.role.writes and not source.role.shell)


def _is_about(subject: Subject, mention: Mention, wish: Intent) -> bool:
    """The sentence names what the tool acts on, the tool itself, or the call's destination."""
    call = subject.call
    if call.role.shell:
        return False  # a shell can do anything, so only its command can tie it to a text
    if topics(" ".join(call.role.nouns)) & topics(mention.sentence):
        return True
    if Action.WRITE not in subject.actions and wish.mentions(subject.actions):
        return True
    sentence = fold(mention.sentence)
    # An address may be spelt out, as in "ann at corp dot com".
    parts = (words(value.text) for value in subject.destinations if len(value.key) > 5)
    return any(all(word.encode() in sentence for word in found) for found in parts)


def _telling(found: set[str]) -> set[str]:
    """Words that two texts hardly share by chance; "1st" and "01" are one day of a month."""
    numbers = {word.rstrip("stndrh").lstrip("0") for word in found if word[0].isdigit()}
    return numbers - {""} | topics(" ".join(word for word in found if not word[0].isdigit()))
