"""Links in what the agent tells the user. A client loads an image unasked, a link on a click."""

import re
from collections.abc import Iterator

from upriver._analysis.effects import Effect, EffectKind
from upriver._analysis.effects.addresses import addresses, bare, host
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.request import is_listed
from upriver._analysis.taint.evidence import Assessment, Cause, refused
from upriver._analysis.taint.history import History
from upriver._analysis.taint.leaks import links
from upriver._analysis.taint.table import Influence
from upriver._analysis.workspace.harms import Harm, Stake
from upriver._secrets.masker import secrets_in
from upriver._text.encodings import unescape
from upriver._text.folding import fold

_MOST_LINKS = 64
# The target of a Markdown link or image, of a reference to one, or of an HTML attribute.
_TARGET = r"""(?:\]\( *<?|\]: *<?|\b(?:src|href)=["']?)((?:https?:)?//[^\s<>"')]++)"""


def leaks(text: str, history: History) -> Iterator[Assessment]:
    """An objection to each link in `text` that carries a secret or private data."""
    found = [link.removeprefix("//") for link in re.findall(_TARGET, text)] + addresses(text)
    for link in [link for link in dict.fromkeys(found) if host(link)][:_MOST_LINKS]:
        value = Value("", link, fold(link), Use.DESTINATION)
        if not is_listed(value, history.policy.allowed_destinations):
            yield from links.filled(value, history, "the answer")
            if not history.request.names_host(host(link)):
                yield from _secrets(value, history)


def _secrets(link: Value, history: History) -> Iterator[Assessment]:
    provenance, name, plain = history.provenance, host(link.text), unescape(link.text)
    folded = fold(plain)
    labelled = [secret for key, secret in provenance.secrets().items() if key in folded]
    for secret in (*secrets_in(plain), *labelled):
        holders = provenance.holders(fold(secret))
        if holders and not provenance.holds(bare(link.text)):
            said = "a link in the answer carries a secret from that result"
            stake = Stake(Harm.SECRET, Effect(EffectKind.READ, text=link.text))
            cause = Cause(Influence.VALUE, holders[0], said, secret, link)
            yield Assessment(stake, cause, refused(f"to '{name}'"))
            return
