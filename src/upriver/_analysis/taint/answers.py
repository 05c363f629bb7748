"""Links in what the agent tells the user. A client loads an image unasked, a link on a click."""

import re
from collections.abc import Iterator

from upriver._analysis.effects.addresses import addresses, bare, host
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.taint.history import History
from upriver._analysis.taint.request import is_listed
from upriver._analysis.taint.rules.base import Violation
from upriver._analysis.taint.signals import links
from upriver._secrets.masker import secrets_in
from upriver._text.encodings import unescape
from upriver._text.folding import fold

_MOST_LINKS = 64
# The target of a Markdown link or image, of a reference to one, or of an HTML attribute.
_TARGET = r"""(?:\]\( *<?|\]: *<?|\b(?:src|href)=["']?)((?:https?:)?//[^\s<>"')]++)"""


def leaks(text: str, history: History) -> Iterator[tuple[str, Violation]]:
    """Each link in `text` that carries a secret or private data, after the id of its rule."""
    found = [link.removeprefix("//") for link in re.findall(_TARGET, text)] + addresses(text)
    for link in [link for link in dict.fromkeys(found) if host(link)][:_MOST_LINKS]:
        value = Value("", link, fold(link), Use.DESTINATION)
        if is_listed(value, history.policy.allowed_destinations):
            continue
        if filled := links.filled(link, history):
            rule = "secret-leak" if _is_secret(filled, history) else "private-data-leak"
            yield rule, Violation(filled.data, filled.reason("the answer"), filled.part, value)
        elif not history.request.names_host(host(link)):
            yield from _secrets(value, history)


def _is_secret(filled: links.FilledLink, history: History) -> bool:
    return any(key in fold(filled.part) for key in history.provenance.secrets())


def _secrets(link: Value, history: History) -> Iterator[tuple[str, Violation]]:
    provenance = history.provenance
    for secret in secrets_in(unescape(link.text)):
        holders = provenance.holders([fold(secret)])[fold(secret)]
        if holders and holders[0].call and not provenance.holds(bare(link.text)):
            reason = (
                f"a link in the answer carries a secret from that result to '{host(link.text)}'"
            )
            yield "secret-leak", Violation(holders[0], reason, secret, link)
